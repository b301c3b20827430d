import argparse
from pathlib import Path
from typing import TYPE_CHECKING

from callwright.cli import options
from callwright.cli.console import print_json, say, say_rejects
from callwright.cli.next_step import say_next, unused
from callwright.cli.templating import (
    add_keeping,
    add_templating,
    has_faults,
    say_changes,
    templating,
)

if TYPE_CHECKING:
    from callwright.training.result import TrainResult

EXAMPLE = "callwright train out --model Qwen/Qwen3-0.6B -o tuned"

_SETTINGS = (
    "method",
    "val_set",
    "full",
    "lora_rank",
    "epochs",
    "learning_rate",
    "batch_size",
    "decision_weight",
    "call_rate",
    "together",
    "beta",
    "sft_weight",
    "shared_prefix",
    "save_every",
    "keep_failed",
    "keep_secrets",
    "workers",
    "seed",
)
_RATES = {
    "calls_when_needed": "calls when needed",
    "abstains_when_needed": "abstains when needed",
    "exact_calls": "exact calls",
    "prefers_chosen": "prefers the chosen side",
}


def configure(parser: argparse.ArgumentParser) -> None:
    options.add_inputs(parser)
    options.add_output(parser, "DIR", "the folder for the model; the same command resumes there")
    add_templating(parser, "the model to start from", required=True)
    add_keeping(parser)
    add = parser.add_argument_group("training").add_argument
    add(
        "--method",
        choices=("sft", "dpo"),
        default="sft",
        help="learn the rows (default), or the preference pairs",
    )
    add("--val-set", metavar="PATH", help="held-out rows (default: a build's val.jsonl, for SFT)")
    add("--full", action="store_true", help="train every weight, and not a LoRA adapter")
    add("--lora-rank", type=options.positive, metavar="N", help="default: 16")
    add("--epochs", type=float, default=1, metavar="X", help="may be a fraction (default: 1)")
    add(
        "--learning-rate",
        type=float,
        metavar="X",
        help="at its peak (default: by the method, the model and the rows)",
    )
    add(
        "--batch-size",
        type=options.positive,
        default=8,
        metavar="N",
        help="samples in a step, over all devices (default: 8)",
    )
    add(
        "--decision-weight",
        type=float,
        metavar="X",
        help="of each turn's choice to call or not, in tokens; 1 is plain SFT (default: 10)",
    )
    add(
        "--call-rate",
        type=options.fraction,
        metavar="SHARE",
        help="the share of val's calls that the last step must keep (default: about 0.95)",
    )
    add(
        "--apart",
        dest="together",
        action="store_false",
        help="shuffle samples one by one, and do not keep a group in one step",
    )
    add("--beta", type=float, metavar="X", help="how near DPO stays to the model (default: 0.1)")
    add(
        "--sft-weight",
        type=float,
        metavar="X",
        help="add cross-entropy on the chosen sides to DPO's loss, at this weight (default: 0)",
    )
    add(
        "--shared-prefix",
        choices=("auto", "exact", "cached", "off"),
        default="auto",
        help="compute the tools that rows share once a step (exact), or once in 128 rows (cached)",
    )
    add(
        "--save-every",
        type=options.positive,
        metavar="N",
        help="steps between checkpoints (default: a quarter of the run, and 500 at most)",
    )
    options.add_seed(parser)
    options.add_workers(parser)
    options.add_json(parser)


def run(args: argparse.Namespace) -> int:
    from callwright.training.folder import is_first_process
    from callwright.training.train import train

    result = train(
        args.inputs,
        args.output,
        model=args.model,
        **{key: getattr(args, key) for key in _SETTINGS},
        **templating(args),
        **options.reading(args),
    )
    if is_first_process() and args.json:
        print_json(result)
    elif is_first_process():
        _say_summary(result, args)
    # A launcher takes any other status for a crash, and kills the processes that are left.
    faulty = any(has_faults(rows.rejected) for rows in (result.train, result.val) if rows)
    return int(faulty and result.processes == 1)


def _say_summary(result: "TrainResult", args: argparse.Namespace) -> None:
    rows, val = result.train, result.val
    resumed = f", resumed at step {result.resumed_from:,}" if result.resumed_from else ""
    say(
        f"Read {rows.read:,} rows and trained on {rows.used:,}, in {result.steps:,} steps on "
        f"{result.device}{resumed}"
    )
    say(f"{rows.tokens:,} tokens an epoch, of which {rows.trained_tokens:,} are trained")
    say_rejects(rows.rejected, result.rejects_file)
    say_changes(rows.changed, result.changes_file)
    say(f"Train loss: {result.curve[0].loss:.3f} at first, {result.curve[-1].loss:.3f} at the end")
    for name, scores in (("Base", result.base_val), ("Tuned", result.curve[-1].val)):
        if val and scores:
            rates = (f", {text} {scores[key]:.0%}" for key, text in _RATES.items() if key in scores)
            say(f"{name}, on {val.used:,} val rows: loss {scores['loss']:.3f}{''.join(rates)}")
    if result.call_shift:
        say(f"That is after val moved the log odds of a call by {result.call_shift:+.2f}")
    say_rejects(val.rejected if val else {}, result.rejects_file)
    for note in result.notes:
        say(f"note: {note}")
    say(f"Wrote the model, with its chat template, card and loss curve, to {args.output}")
    built = Path(args.inputs[0])
    bench = built if (built / "test.jsonl").is_file() else "bfcl"
    say_next("eval", bench, "--model", Path(args.output), "-o", unused("run"))
