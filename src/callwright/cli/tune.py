import argparse
from typing import TYPE_CHECKING

from callwright.cli import options
from callwright.cli.console import print_json, say, table
from callwright.cli.endpoint import add_endpoint, endpoint_options
from callwright.cli.package import say_how_to_serve, say_package
from callwright.cli.synth import say_account, say_estimate, status_of
from callwright.cli.templating import add_chat_template, add_keeping
from callwright.models.endpoint import OPTIONS

if TYPE_CHECKING:
    from callwright.tuning.tune import SecondRound, TuneResult
    from callwright.tuning.workload import TuneEstimate

EXAMPLE = "callwright tune examples.jsonl --model ibm-granite/granite-4.0-350m -o tuned"

_PASSED_ON = (
    *("model", "test", "epochs", "learning_rate", "lora_rank", "second_round", "gguf"),
    *("dry_run", "chat_template", "keep_failed", "keep_secrets", "trust_recipe", "seed", "workers"),
)


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("inputs", nargs="+", metavar="IN", help="examples, logs or a recipe; or tools alone")
    options.add_reading(parser)
    add("--model", required=True, metavar="NAME", help="the student: a hub name or a folder")
    options.add_output(parser, "DIR", "the folder for everything; the same command resumes there")
    add("--test", action="append", default=[], metavar="FILE", help="add your own test rows")
    add("--dry-run", action="store_true", help="count rows and tokens, and estimate the time")
    add("--no-gguf", dest="gguf", action="store_false", help="do not package the model")
    add("--trust-recipe", action="store_true", help="let the recipe run code and read keys")
    add_keeping(parser)
    add_chat_template(training := parser.add_argument_group("training"))
    add = training.add_argument
    add("--epochs", type=float, metavar="X", help="default: 1, or 1.5 for a small set")
    add("--learning-rate", type=float, metavar="X", help="default: that of train")
    add("--lora-rank", type=options.positive, metavar="N", help="default: 16")
    add(
        "--second-round",
        action="store_true",
        help="then train on the model's own mistakes, and keep that if val gains",
    )
    # With no defaults here, those of synth apply.
    add_endpoint(parser, required=False, flag="--teacher", **dict.fromkeys(OPTIONS))
    add = parser.add_argument_group("what the teacher writes").add_argument
    add("--rows", type=options.positive, metavar="N", help="examples to write (default: 1200)")
    add("--system", metavar="TEXT", help="the system prompt that production uses")
    options.add_seed(parser)
    options.add_workers(parser)
    options.add_json(parser)


def run(args: argparse.Namespace) -> int:
    from callwright.synthesis.synth import Estimate, SynthResult
    from callwright.tuning.tune import TuneResult, tune

    asking = endpoint_options(args, "teacher") | {"rows": args.rows, "system": args.system}
    result = tune(
        args.inputs,
        args.output,
        teacher=asking.pop("teacher"),
        teacher_options={key: value for key, value in asking.items() if value is not None},
        template_args=dict(args.template_args) if args.template_args else None,
        **{key: getattr(args, key) for key in _PASSED_ON},
        **options.reading(args),
    )
    if args.json:
        print_json(result)
    elif isinstance(result, TuneResult):
        _say_result(result)
    elif isinstance(result, SynthResult):
        say_account(result, "Turns corrected or kept from training")
    elif isinstance(result, Estimate):
        say_estimate(result)
        say("Training is estimated once the teacher has written its rows.")
    else:
        _say_estimate(result)
    if isinstance(result, SynthResult):
        return status_of(result) or 2
    if isinstance(result, TuneResult):
        return int(not result.better or bool(result.package and not result.package.passed))
    return 0


def _say_result(result: "TuneResult") -> None:
    from callwright.evaluation.compare import paired_table

    training, comparison, names = result.training, result.comparison, ("base", "tuned")
    say(f"Trained on {training.train.used:,} rows, in {training.steps:,} steps")
    for note in training.notes:
        say(f"note: {note}")
    if result.second_round:
        _say_second_round(result.second_round)
    for header, *rows in (paired_table(comparison.by_category, names), comparison.table(names)):
        say(f"\n{table(header, rows)}")
    for name, count in zip(names, comparison.not_graded.values(), strict=True):
        if count:
            say(
                f"{count:,} replies of the {name} model were cut off or missing, and count as "
                "wrong. The report shows whether they loop or think at length. Some templates, "
                "such as Qwen3's, stop the thinking with --template-arg enable_thinking=false."
            )
    say(f"\nThe model is in {result.folder / 'model'}")
    say(f"Results by tool, and the failures, are in {result.folder / 'report.html'}")
    if result.package:
        say_package(result.package)
    if not result.better:
        say(
            "The tuned model is not better than its base on the test rows, so do not serve it. "
            "Read its failures in the report. Then tune into a new folder with more examples "
            "(--rows, for a teacher) or a larger --model."
        )
        return
    if result.package:
        say_how_to_serve(result.package)
    if not comparison.improved:
        say(
            "The gain is small enough to be chance. To settle it, run both models on more rows "
            "with `callwright eval`, and give the two runs to `callwright compare`."
        )


def _say_second_round(second: "SecondRound") -> None:
    missed = f"The first model missed {second.mistakes.missed:,} of {second.mistakes.rows:,} rows"
    if second.val is None:
        say(f"{missed} of train, which left nothing for a second round to learn or be judged on")
    else:
        gain, pairs = second.val.overall.difference.value or 0, sum(second.mistakes.pairs.values())
        fate = "kept" if second.kept else "not kept"
        say(
            f"{missed} of train. A round on {pairs:,} pairs moved val by {gain:+.1%}, and is {fate}"
        )


def _say_estimate(estimate: "TuneEstimate") -> None:
    say(
        f"{estimate.train_rows:,} rows to train on, {estimate.val_rows:,} for val and "
        f"{estimate.test_rows:,} to test on"
    )
    say(
        f"{estimate.tokens:,} tokens an epoch, of which {estimate.computed_tokens:,} are computed "
        f"(shared prefix: {estimate.shared_prefix})"
    )
    say(
        f"{estimate.steps:,} steps ({estimate.epochs:g} epochs) would take about "
        f"{estimate.training_seconds / 60:.0f} minutes on this {estimate.device}, and the two "
        f"evaluations {estimate.evaluation_seconds / 60:.0f}"
    )
