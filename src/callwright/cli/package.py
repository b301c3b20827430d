import argparse
import shlex
from pathlib import Path
from typing import TYPE_CHECKING

from callwright.cli import options
from callwright.cli.console import print_json, say, table
from callwright.cli.templating import add_chat_template

if TYPE_CHECKING:
    from callwright.packaging.package import PackageResult

EXAMPLE = "callwright package tuned --test out/test.jsonl -o served"


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", metavar="MODEL", help="a trained model's folder, or a hub name")
    options.add_output(parser, "DIR", "where model.gguf and Modelfile go")
    parser.add_argument(
        "--test",
        metavar="ROWS",
        help="test rows or a build's folder: gives the tools, the context size and the check",
    )
    options.add_reading(parser)
    add_chat_template(parser)
    parser.add_argument(
        "--quantization",
        type=str.lower,
        choices=("q8_0", "f16"),
        default="q8_0",
        help="of the weights (default: q8_0)",
    )
    parser.add_argument(
        "--context",
        type=options.positive,
        metavar="N",
        help="the context size in tokens (default: the longest test prompt and 4,096 more)",
    )
    parser.add_argument(
        "--check-rows",
        type=int,
        default=50,
        metavar="N",
        help="rows to run on llama-server and ollama, if installed; 0 for none (default: 50)",
    )
    options.add_json(parser)


def run(args: argparse.Namespace) -> int:
    from callwright.packaging.package import package

    result = package(
        args.model,
        args.output,
        test=args.test,
        chat_template=args.chat_template,
        template_args=dict(args.template_args or ()),
        quantization=args.quantization,
        context=args.context,
        check_rows=args.check_rows,
        **options.reading(args),
    )
    if args.json:
        print_json(result)
    else:
        say_package(result)
        say_how_to_serve(result)
    return int(not result.passed)


def say_package(result: "PackageResult") -> None:
    also = f" and {result.modelfile}" if result.modelfile else ""
    say(f"Wrote {result.gguf} ({result.quantization}, {result.size / 1e6:,.0f} MB){also}")
    if result.prompts:
        say(
            f"The Modelfile gives the trained prompt for {result.equal_prompts:,} of "
            f"{result.prompts:,} test turns."
        )
    if ran := [check for check in result.checks if check.rows]:
        first = ran[0]
        rows = [("folder", first.folder_correct, first.rows, "", first.folder_prompt_tokens)]
        rows += [(c.server, c.correct, c.rows, str(c.recovered), c.prompt_tokens) for c in ran]
        say(table(("run on", "right", "of", "calls left in text", "prompt tokens"), rows))
    for check in result.checks:
        if check.problem:
            say(f"The check on {check.server} failed: {check.problem.rstrip('.')}.")
        elif check.prompt_tokens != check.folder_prompt_tokens:
            say(f"note: {check.server} counts other prompt tokens, so some of its prompts differ.")
    for note in result.notes:
        say(f"note: {note}")


def say_how_to_serve(result: "PackageResult") -> None:
    say("Serve it with:")
    if result.modelfile:
        name = Path(result.modelfile).resolve().parent.name.lower()
        name = name if name.replace("-", "").isalnum() and name.isascii() else "tuned"
        say(f"  {shlex.join(['ollama', 'create', name, '-f', result.modelfile])}")
    say(
        f"  {shlex.join(['llama-server', '-m', result.gguf, '-c', str(result.context), '--jinja'])}"
    )
