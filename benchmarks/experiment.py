"""Does the built data teach a model when not to call? docs/experiment.md has the result.

    python benchmarks/experiment.py TOOLACE XLAM --bfcl BFCL_DATA -o experiment

Three arms get the same number of rows and the same settings:

    positives   source rows that call, and nothing else
    random      the rows of "mix", with each refusal's look-alike tools swapped for random ones
    mix         whole groups, drawn at random from the default build

The same command goes on from where it was stopped. It prints its tables as Markdown.
"""

import argparse
import json
import random
import sys
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable
from dataclasses import asdict
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any

from huggingface_hub import snapshot_download

import callwright

Row = dict[str, Any]

TEMPLATE = Path(__file__).with_name("compact.jinja")
ARMS = ("positives", "random", "mix")
MODELS = ("base", *ARMS)
CONTRASTS = (("mix", "positives"), ("mix", "random"), ("random", "positives"), ("mix", "base"))
TESTS = ("simple_python", "irrelevance", "test_novel")
VAL_ROWS = 100


def arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("sources", nargs="+", type=Path, help="the ToolACE and xLAM files")
    parser.add_argument("--bfcl", type=Path, required=True, help="BFCL's data folder")
    parser.add_argument("-o", "--output", type=Path, required=True)
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-135M-Instruct")
    parser.add_argument("--chat-template", default=TEMPLATE, help="a file, builtin, or own")
    parser.add_argument("--rows", type=int, default=700, help="rows in each arm")
    parser.add_argument("--max-tools", type=int, default=1, help="the recipe's max_tools")
    parser.add_argument("--max-length", type=int, default=256, help="tokens in a training row")
    parser.add_argument("--learning-rate", type=float, help="default: that of train")
    parser.add_argument("--decision-weight", type=float, help="default: that of train")
    parser.add_argument("--test-rows", type=int, default=200, help="rows of each BFCL set")
    parser.add_argument("--novel-rows", type=int, help="rows of test_novel (default: all)")
    parser.add_argument("--max-tokens", type=int, default=128, help="tokens in a reply")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument(
        "--only", nargs="+", default=[""], metavar="STEP", help="such as data, train-mix or eval"
    )
    args = parser.parse_args()
    if args.chat_template == "own":
        args.chat_template = None
    return args


def load(path: Path) -> list[Row]:
    with path.open(encoding="utf-8") as lines:
        return [json.loads(line) for line in lines]


def save(path: Path, rows: Iterable[Row]) -> None:
    path.write_text("".join(json.dumps(row) + "\n" for row in rows), "utf-8")


def make_data(args: argparse.Namespace) -> None:
    out, draw = args.output, random.Random(args.seed)
    build(args)
    rows = short_rows(args, "train")
    mix = whole_groups(rows, args.rows, draw)
    positives = [row for row in rows if row["kind"] == "source"]
    if min(len(mix), len(positives)) < args.rows:
        raise SystemExit(f"Only {len(positives)} positives are short enough. Lower --rows.")
    pool = list({name(tool): tool for row in positives for tool in row["tools"]}.values())
    in_mix = {row["id"] for row in mix}
    draw.shuffle(positives)
    positives.sort(key=lambda row: row["id"] not in in_mix)
    save(out / "positives.jsonl", positives[: args.rows])
    save(out / "random.jsonl", (with_random_tools(row, pool, draw) for row in mix))
    save(out / "mix.jsonl", mix)
    save(out / "val.jsonl", whole_groups(short_rows(args, "val"), VAL_ROWS, draw))


def build(args: argparse.Namespace) -> None:
    """The default build, from the first exchange of each source row that opens with calls.

    ToolACE has refusals of its own. They are left out, so that every negative is a built one.
    """
    out, positives = args.output, []
    callwright.convert(args.sources, out / "sources.jsonl", to="records")
    for row in load(out / "sources.jsonl"):
        turns = row["messages"]
        first = next((at for at, turn in enumerate(turns) if turn["role"] == "assistant"), 0)
        if turns[first].get("tool_calls"):
            positives.append(row | {"messages": turns[: first + 1]})
    save(out / "calls.jsonl", positives)
    (out / "recipe.toml").write_text(
        f"version = 1\nseed = {args.seed}\nmax_tools = {args.max_tools}\n"
        '[[sources]]\npath = "calls.jsonl"\n'
        "[splits]\nval = 0.15\ntest = 0.01\ntest_novel = 0.06\n"
        f"[decontaminate]\nagainst = [{json.dumps(str(args.bfcl.resolve()))}]\n",
        "utf-8",
    )
    callwright.build(out / "recipe.toml", out / "build")


def short_rows(args: argparse.Namespace, split: str) -> list[Row]:
    """The rows that pass ``tokenize``, and whose samples together are within the limit."""
    rows, tokens = args.output / "build" / f"{split}.jsonl", args.output / f"{split}.tokens.jsonl"
    callwright.tokenize(rows, tokens, model=args.model, chat_template=args.chat_template)
    lengths: Counter[str] = Counter()
    for sample in load(tokens):
        lengths[sample["id"].partition("#")[0]] += len(sample["input_ids"])
    return [row for row in load(rows) if 0 < lengths[row["id"]] <= args.max_length]


def whole_groups(rows: list[Row], count: int, draw: random.Random) -> list[Row]:
    groups = defaultdict(list)
    for row in rows:
        groups[row["group"]].append(row)
    chosen: list[Row] = []
    for group in draw.sample(list(groups.values()), len(groups)):
        if len(chosen) + len(group) <= count:
            chosen += group
    return chosen


def name(tool: Row) -> str:
    return tool["function"]["name"]


def with_random_tools(row: Row, pool: list[Row], draw: random.Random) -> Row:
    """If the row refuses for want of a tool, the same row with random tools on offer."""
    refusals = [turn for turn in row["messages"] if turn.get("decision") == "refuse"]
    if not (needed := {tool for turn in refusals for tool in turn.get("missing", ())}):
        return row
    taken = needed | {name(tool) for tool in row["tools"]}
    others = draw.sample([tool for tool in pool if name(tool) not in taken], len(row["tools"]))
    if row["kind"] == "masked_twin":
        others = [masked(other, name(own)) for own, other in zip(row["tools"], others, strict=True)]
    pairs = zip(row["tools"], others, strict=True)
    swapped = row | {"tools": [own if name(own) in needed else other for own, other in pairs]}
    swapped.pop("tool_details", None)
    return swapped


def masked(tool: Row, new_name: str) -> Row:
    schema = tool["function"]["parameters"]
    names = {old: f"arg_{index}" for index, old in enumerate(schema.get("properties", {}))}
    parameters = {
        "type": "object",
        "properties": {new: schema["properties"][old] for old, new in names.items()},
        "required": [names[old] for old in schema.get("required", ()) if old in names],
    }
    return tool | {"function": tool["function"] | {"name": new_name, "parameters": parameters}}


def train(args: argparse.Namespace, arm: str) -> None:
    result = callwright.train(
        args.output / f"{arm}.jsonl",
        args.output / "models" / arm,
        model=args.model,
        chat_template=args.chat_template,
        val_set=args.output / "val.jsonl",
        learning_rate=args.learning_rate,
        decision_weight=args.decision_weight,
        save_every=100,
        seed=args.seed,
    )
    if result.train.used != args.rows:
        raise SystemExit(f"{arm} lost rows, so the arms differ in size: {result.train.rejected}")


def evaluate(args: argparse.Namespace, model: str, test: str) -> None:
    built = test == "test_novel"
    # The base model has not learnt the compact template, so it gets one that explains the format.
    template = args.chat_template and "builtin" if model == "base" else None
    callwright.evaluate(
        args.output / "build" / "test_novel.jsonl" if built else args.bfcl,
        args.output / "runs" / model / test,
        model=base_folder(args.model) if model == "base" else args.output / "models" / model,
        chat_template=template,
        categories=() if built else test,
        sample=args.novel_rows if built else args.test_rows,
        max_tokens=args.max_tokens,
        concurrency=32,
        seed=args.seed,
    )


def base_folder(model: str) -> str:
    if Path(model).is_dir():
        return model
    return snapshot_download(model, allow_patterns=["*.json", "*.jinja", "*.safetensors"])


def steps(args: argparse.Namespace) -> dict[str, Callable[[], None]]:
    found = {"data": partial(make_data, args)}
    found |= {f"train-{arm}": partial(train, args, arm) for arm in ARMS}
    for model, test in product(MODELS, TESTS):
        found[f"eval-{model}-{test}"] = partial(evaluate, args, model, test)
    return found


def table(header: Iterable[str], rows: Iterable[Iterable[object]]) -> None:
    header = list(header)
    for cells in (header, ["---"] * len(header), *rows):
        print(f"| {' | '.join(map(str, cells))} |")
    print()


def points(rate: Row, sign: str = "") -> str:
    value, low, high = (f"{100 * rate[key]:{sign}.1f}" for key in ("value", "low", "high"))
    return f"{value} ({low} to {high})"


def report(out: Path) -> None:
    def summary(model: str, test: str) -> Row:
        return json.loads((out / "runs" / model / test / "summary.json").read_text("utf-8"))

    def difference(first: str, second: str, test: str) -> str:
        paired = callwright.compare(out / "runs" / second / test, out / "runs" / first / test)
        return points(asdict(paired.overall.difference), "+")

    def calls(model: str, test: str) -> str:
        replies = load(out / "runs" / model / test / "predictions.jsonl")
        made = sum(bool(reply.get("calls")) for reply in replies)
        return f"{made} / {sum(summary(model, test)['not_graded'].values())}"

    sized = [f"`{test}` (n = {summary('mix', test)['accuracy']['n']})" for test in TESTS]
    table(
        ["Correct, %", *sized],
        ([model, *(points(summary(model, t)["accuracy"]) for t in TESTS)] for model in MODELS),
    )
    table(
        ["Paired difference", *sized],
        ([f"{a} - {b}", *(difference(a, b, test) for test in TESTS)] for a, b in CONTRASTS),
    )
    table(
        ["Replies that call / that are cut off or unreadable", *(f"`{t}`" for t in TESTS[:2])],
        ([model, *(calls(model, test) for test in TESTS[:2])] for model in MODELS),
    )
    kinds = {arm: Counter(row["kind"] for row in load(out / f"{arm}.jsonl")) for arm in ARMS}
    print("Rows of mix:", ", ".join(f"`{kind}` {n}" for kind, n in kinds["mix"].most_common()))
    spent: Counter[str] = Counter()
    for done in sorted(out.glob("*.done")):
        spent[done.stem.partition("-")[0]] += int(done.read_text("utf-8"))
    print("CPU minutes:", ", ".join(f"{step} {took / 60:.0f}" for step, took in spent.items()))


def main() -> None:
    args = arguments()
    args.output.mkdir(parents=True, exist_ok=True)
    settings = {key: value for key, value in vars(args).items() if key not in ("only", "output")}
    text, kept = json.dumps(settings, default=str, indent=2), args.output / "settings.json"
    if kept.exists() and kept.read_text("utf-8") != text:
        raise SystemExit(f"{args.output} was begun with the settings in {kept}. Name a new folder.")
    kept.write_text(text, "utf-8")
    work = {args.output / f"{step}.done": run for step, run in steps(args).items()}
    for done, run in work.items():
        if not done.exists() and done.stem.startswith(tuple(args.only)):
            print(done.stem, file=sys.stderr, flush=True)
            started = time.process_time()
            run()
            done.write_text(f"{time.process_time() - started:.0f}\n", "utf-8")
    if all(done.exists() for done in work):
        report(args.output)


if __name__ == "__main__":
    main()
