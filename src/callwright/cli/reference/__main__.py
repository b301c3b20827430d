import sys
from pathlib import Path

from callwright.cli.reference.pages import pages

if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit("Name the folder of the docs: python -m callwright.cli.reference docs")
    for path, text in pages(Path(sys.argv[1])).items():
        path.write_text(text, "utf-8", newline="\n")
