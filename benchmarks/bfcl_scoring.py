"""Times ``callwright score`` against ``bfcl evaluate``, as whole commands on one result folder.

    python benchmarks/bfcl_scoring.py VENV

VENV holds the official harness. It runs without torch:

    python -m venv VENV
    VENV/bin/pip install --no-deps bfcl-eval==2026.3.23
    python benchmarks/bfcl_scoring.py VENV --requirements | VENV/bin/pip install -r /dev/stdin

The results are the gold answers, with one row in five spoiled. The two tools must also fail the
same rows. Exits 1 if they do not, or if a ratio of wall times misses its target.
"""

import ast
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path
from statistics import median

from measure import CALLWRIGHT, options, run

from callwright.scoring.bfcl import Suite, categories, wheel
from callwright.scoring.bfcl.backends import World

MODEL = "gpt-4.1-2025-04-14-FC"  # any registered name will do; no request is made
JOBS = {
    "single-turn": (categories.SINGLE_TURN, 10),
    "single- and multi-turn": ((*categories.SINGLE_TURN, *categories.MULTI_TURN), 5),
}
LIST_REQUIREMENTS = """
from importlib.metadata import requires
wanted = [r for r in requires("bfcl-eval") if "extra" not in r and "sentence-trans" not in r]
print(*wanted, "soundfile", sep="\\n")
"""


def first_choice(value):
    if isinstance(value, list):
        return [first_choice(item) for item in value]
    if not isinstance(value, dict):
        return value
    chosen = {k: v[0] if isinstance(v, list) and v else v for k, v in value.items()}
    return {k: first_choice(v) for k, v in chosen.items() if v != ""}


def native(name, arguments):
    return {name.replace(".", "_"): json.dumps(arguments)}


def gold_result(task):
    if task.category not in categories.MULTI_TURN:
        return [native(n, first_choice(given)) for g in task.gold for n, given in g.items()]
    methods = World(task, None).methods

    def step(source):
        call = ast.parse(source.strip(), mode="eval").body
        names = methods[call.func.id].parameters
        given = [*zip(names, call.args, strict=False), *((k.arg, k.value) for k in call.keywords)]
        return [native(call.func.id, {name: ast.literal_eval(node) for name, node in given})]

    return [[*map(step, turn), "Done."] for turn in task.gold]


def write_results(suite, chosen, folder):
    rows = 0
    for category in chosen:
        group = next(
            g for g in ("non_live", "live", "multi_turn") if category in categories.GROUPS[g]
        )
        path = folder / "result" / MODEL / group / f"BFCL_v4_{category}_result.json"
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("w", encoding="utf-8") as file:
            for rows, task in enumerate(suite.tasks(category).values(), rows + 1):  # noqa: B020
                result = gold_result(task)
                if rows % 5 == 0:
                    wrong = [native("no_such_tool", {})]
                    result[-1:] = [[wrong]] if group == "multi_turn" else wrong
                print(json.dumps({"id": task.id, "result": result}), file=file)
    return rows


def read(path):
    return [json.loads(line) for line in path.read_bytes().splitlines()]


def measure(suite, chosen, scripts, repeats, folder):
    rows = write_results(suite, chosen, folder)
    environment = {**os.environ, "BFCL_PROJECT_ROOT": str(folder), "OPENAI_API_KEY": "unused"}
    results, verdicts = folder / "result" / MODEL, folder / "verdicts.jsonl"
    ours = [*CALLWRIGHT, "score", suite.folder, results, "-o", verdicts]
    theirs = [scripts / "bfcl", "evaluate", "--model", MODEL, "--test-category", ",".join(chosen)]
    # The first round fills both tools' caches, and is not counted.
    rounds = [
        [run(c, environment=environment, watch=False) for c in (theirs, ours)]
        for _ in range(repeats + 1)
    ][1:]
    times = [[median(r[tool][clock] for r in rounds) for clock in (0, 1)] for tool in (0, 1)]
    official = {row["id"] for p in folder.glob("score/**/*_score.json") for row in read(p)[1:]}
    failed = {row["id"] for row in read(verdicts) if not row["correct"]}
    return rows, times, len(official ^ failed)


def main():
    parser = options(__doc__)
    parser.add_argument("venv", type=Path, metavar="VENV")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--requirements", action="store_true", help="list what VENV needs")
    args = parser.parse_args()
    scripts = args.venv.absolute() / ("Scripts" if os.name == "nt" else "bin")
    if args.requirements:
        return subprocess.run([scripts / "python", "-c", LIST_REQUIREMENTS]).returncode
    suite, met = Suite(wheel.data_folder()), True
    for name, (chosen, target) in JOBS.items():
        with tempfile.TemporaryDirectory() as folder:
            rows, (theirs, ours), differing = measure(
                suite, chosen, scripts, args.repeats, Path(folder)
            )
        print(f"{name}: {rows:,} rows, {differing} verdicts differ, median of {args.repeats}")
        for clock, slow, fast in zip(("wall", "CPU"), theirs, ours, strict=True):
            ratio = f"{slow / fast:.1f}x (target {target}x)" if fast else "not measured"
            print(f"  {clock:<5}bfcl evaluate {slow:.2f} s, callwright {fast:.2f} s: {ratio}")
        met &= not differing and theirs[0] / ours[0] >= target
    return 0 if met else 1


if __name__ == "__main__":
    sys.exit(main())
