import argparse

from callwright.cli import options
from callwright.cli.console import say
from callwright.cli.next_step import say_next, unused

EXAMPLE = "callwright init logs.jsonl -o recipe.toml"


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("inputs", nargs="*", metavar="IN", help="datasets to list as sources")
    options.add_output(parser, "FILE", "the recipe to write (default: recipe.toml)", required=False)
    parser.set_defaults(output="recipe.toml")


def run(args: argparse.Namespace) -> int:
    from callwright.pipeline.template import init

    # `init my.toml` can only mean the file to write.
    output = next((name for name in args.inputs if name.endswith(".toml")), args.output)
    init(sources := [name for name in args.inputs if name != output], output)
    if output != "-":
        say(f"Wrote {output}." + ("" if sources else " Name your data in it, under [[sources]]."))
        say_next("build", output, "-o", unused("out"))
    return 0
