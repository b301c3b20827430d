"""Runs the commands that a docs page shows."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

from support import ROOT

SAMPLE = ROOT / "src" / "callwright" / "pipeline" / "sample"
_BLOCK = re.compile(r"^```sh\n(.*?)^```", re.MULTILINE | re.DOTALL)


def commands(page):
    """Each command in the page's ``sh`` blocks."""
    blocks = _BLOCK.findall((ROOT / page).read_text("utf-8"))
    lines = [line for block in blocks for line in block.replace("\\\n", " ").splitlines()]
    return [line for line in lines if line.strip() and not line.startswith("#")]


def run_page(page, folder, swap=None, only=("callwright", "python -m callwright", "cat ")):
    """Run the page's commands in ``folder``, where ``sample/`` holds the demo's files.

    A command must exit 0, or as its ``# exits N`` comment says. ``swap`` replaces text first,
    such as a server's address.
    """
    shutil.copytree(SAMPLE, folder / "sample", dirs_exist_ok=True)
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    chosen = [command for command in commands(page) if command.startswith(only)]
    assert chosen, f"{page} shows no commands"
    for command in chosen:
        for old, new in (swap or {}).items():
            command = command.replace(old, str(new))
        expected = re.search(r"# exits (\d)", command)
        ran = subprocess.run(
            command,
            shell=True,
            cwd=folder,
            env={**os.environ, "PATH": path},
            capture_output=True,
            encoding="utf-8",
            errors="replace",
        )
        assert ran.returncode == (int(expected[1]) if expected else 0), f"{command}\n{ran.stderr}"
        assert "Traceback" not in ran.stderr, f"{command}\n{ran.stderr}"
