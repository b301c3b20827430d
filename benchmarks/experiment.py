"""Does the default build teach a model when not to call? The experiment's page has the result.

    python benchmarks/experiment.py TOOLACE XLAM --bfcl BFCL_DATA -o experiment

Both arms get the defaults of ``train``:

    mix         rows of the default build, of which as many abstain as in the whole build
    positives   source rows that only call, as a control

The same command goes on from where it was stopped. It prints its tables as Markdown.
"""

import argparse
import json
import random
import sys
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable
from functools import partial
from itertools import pairwise, product
from pathlib import Path
from typing import Any

import callwright

Row = dict[str, Any]

ARMS = ("mix", "positives")
MODELS = ("base", *ARMS)
TESTS = {"simple_python": 200, "irrelevance": 200, "multiple": 100, "live_irrelevance": 100}


def arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    add = parser.add_argument
    add("sources", nargs="+", type=Path, help="the ToolACE and xLAM files")
    add("--bfcl", type=Path, required=True, help="BFCL's data folder")
    add("-o", "--output", type=Path, required=True)
    add("--model", default="ibm-granite/granite-4.0-350m")
    add("--rows", type=int, default=500, help="rows of the mix")
    add("--control-rows", type=int, default=200, help="rows of the control")
    add("--val-rows", type=int, default=120)
    add("--max-length", type=int, default=400, help="the most tokens in a row that is drawn")
    add("--seed", type=int, default=0)
    add("--only", nargs="+", default=[""], metavar="STEP", help="such as train-mix or eval-base")
    return parser.parse_args()


def load(path: Path) -> list[Row]:
    with path.open(encoding="utf-8") as lines:
        return [json.loads(line) for line in lines]


def save(path: Path, rows: Iterable[Row]) -> None:
    path.write_text("".join(json.dumps(row) + "\n" for row in rows), "utf-8")


def abstains(row: Row) -> bool:
    """Whether a trained turn meets a message of the user's with no call."""
    turns = row["messages"]
    return any(
        turn["role"] == "assistant" and turn.get("weight", 1) and not turn.get("tool_calls")
        for before, turn in pairwise(turns)
        if before["role"] == "user"
    )


def make_data(args: argparse.Namespace) -> None:
    out, draw = args.output, random.Random(args.seed)
    callwright.build(args.sources, out / "build", against=args.bfcl, seed=args.seed)
    whole = load(out / "build" / "train.jsonl")
    share = sum(map(abstains, whole)) / len(whole)
    rows = short_rows(args, "train")
    save(out / "mix.jsonl", drawn(rows, args.rows, share, draw))
    sources = [row for row in rows if row["kind"] == "source"]
    save(out / "positives.jsonl", drawn(sources, args.control_rows, 0, draw))
    # BFCL is the test here, so every held-out split of the build can serve as val.
    held_out = [row for split in ("val", "test", "test_novel") for row in short_rows(args, split)]
    save(out / "val.jsonl", drawn(held_out, args.val_rows, share, draw))


def short_rows(args: argparse.Namespace, split: str) -> list[Row]:
    """The rows that pass ``tokenize``, and whose samples together are within the limit."""
    rows, tokens = args.output / "build" / f"{split}.jsonl", args.output / f"{split}.tokens.jsonl"
    callwright.tokenize(rows, tokens, model=args.model)
    lengths: Counter[str] = Counter()
    for sample in load(tokens):
        lengths[sample["id"].partition("#")[0]] += len(sample["input_ids"])
    return [row for row in load(rows) if 0 < lengths[row["id"]] <= args.max_length]


def drawn(rows: list[Row], count: int, share: float, draw: random.Random) -> list[Row]:
    """``count`` rows, group by group, of which ``share`` abstain."""
    groups = defaultdict(list)
    for row in rows:
        groups[row["group"]].append(row)
    room = {True: round(count * share), False: count - round(count * share)}
    chosen = []
    for group in draw.sample(list(groups.values()), len(groups)):
        for row in group:
            if room[abstains(row)]:
                room[abstains(row)] -= 1
                chosen.append(row)
    if len(chosen) < count:
        raise SystemExit(
            f"Only {len(chosen)} of {count} rows are short enough. Raise --max-length."
        )
    return chosen


def train(args: argparse.Namespace, arm: str) -> None:
    """The control gets no val rows, as calibration would teach it from their negatives."""
    out, val = args.output, args.output / "val.jsonl" if arm == "mix" else None
    callwright.train(
        out / f"{arm}.jsonl", out / "models" / arm, model=args.model, val_set=val, seed=args.seed
    )


def evaluate(args: argparse.Namespace, model: str, test: str) -> None:
    callwright.evaluate(
        args.bfcl,
        args.output / "runs" / f"{model}-{test}",
        model=args.model if model == "base" else args.output / "models" / model,
        categories=test,
        sample=TESTS[test],
        max_tokens=256,
        concurrency=100,
        seed=args.seed,
    )


def steps(args: argparse.Namespace) -> dict[str, Callable[[], None]]:
    found = {"data": partial(make_data, args)}
    found |= {f"train-{arm}": partial(train, args, arm) for arm in ARMS}
    for model, test in product(MODELS, TESTS):
        found[f"eval-{model}-{test}"] = partial(evaluate, args, model, test)
    return found


def table(header: list[str], rows: Iterable[Iterable[str]]) -> None:
    for cells in (header, ["---"] * len(header), *rows):
        print(f"| {' | '.join(cells)} |")
    print()


def points(rate: Any, sign: str = "") -> str:
    value, low, high = (f"{100 * each:{sign}.1f}" for each in (rate.value, rate.low, rate.high))
    return f"{value} ({low} to {high})"


def report(out: Path) -> None:
    def cell(model: str, test: str, difference: bool = False) -> str:
        if not all((out / f"eval-{name}-{test}.done").exists() for name in ("base", model)):
            return "not run"
        paired = callwright.compare(*(out / "runs" / f"{name}-{test}" for name in ("base", model)))
        return (
            points(paired.overall.difference, "+")
            if difference
            else points(paired.overall.candidate)
        )

    rows = [[model, *(cell(model, test) for test in TESTS)] for model in MODELS]
    rows += [[f"{arm} - base", *(cell(arm, test, True) for test in TESTS)] for arm in ARMS]
    table(["Correct, %", *(f"`{test}` ({size})" for test, size in TESTS.items())], rows)
    kinds = Counter(row["kind"] for row in load(out / "mix.jsonl"))
    print("Rows of mix:", ", ".join(f"`{kind}` {n}" for kind, n in kinds.most_common()))
    spent = {done.stem: int(done.read_text("utf-8")) for done in sorted(out.glob("*.done"))}
    print("CPU minutes:", ", ".join(f"{step} {took / 60:.0f}" for step, took in spent.items()))


def main() -> None:
    args = arguments()
    args.output.mkdir(parents=True, exist_ok=True)
    settings = {key: value for key, value in vars(args).items() if key not in ("only", "output")}
    text, kept = json.dumps(settings, default=str, indent=2), args.output / "settings.json"
    if kept.exists() and kept.read_text("utf-8") != text:
        raise SystemExit(f"{args.output} was begun with the settings in {kept}. Name a new folder.")
    kept.write_text(text, "utf-8")
    for step, run in steps(args).items():
        done = args.output / f"{step}.done"
        if not done.exists() and step.startswith(tuple(args.only)):
            print(step, file=sys.stderr, flush=True)
            started = time.process_time()
            run()
            done.write_text(f"{time.process_time() - started:.0f}\n", "utf-8")
    report(args.output)


if __name__ == "__main__":
    main()
