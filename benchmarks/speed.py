"""Time Callwright's commands beside the floors and the usual stack, and judge the targets.

    python benchmarks/speed.py CORPUS.jsonl --real PATH --against PATH --model NAME

docs/reference/performance.md gives the method. The report goes to stdout as Markdown.
Exits 1 if a target is missed, or if a job that was selected could not run.
"""

import compileall
import json
import os
import platform
import sys
import tempfile
from importlib.resources import files
from itertools import islice
from pathlib import Path
from statistics import median
from typing import NamedTuple

import msgspec
import psutil
from baselines import BASELINES
from measure import CALLWRIGHT, FailedError, options, run
from speed_report import CORPUS, HEAD, LARGE, REAL, Result, markdown, targets

JOBS = (
    *("json.loads", "msgspec", "convert", "audit", "jsonschema", "dedup", "datasketch"),
    *(
        "datatrove",
        "semhash",
        "dedup-semantic",
        "decontaminate",
        "build",
        "tokenize",
        "transformers",
    ),
)
SLOW = ("datatrove", "semhash", "dedup-semantic", "tokenize", "transformers")
DEDUPS = ("dedup", "datasketch", "datatrove", "semhash", "dedup-semantic")
CHECKS = ("audit", "jsonschema")
NEEDS = {"decontaminate": "against", "tokenize": "model", "transformers": "model"}
FLOOR_RUNS, START_RUNS = 3, 9


class Rows(NamedTuple):
    """A file to measure on."""

    name: str
    path: Path
    count: int
    jobs: tuple[str, ...]
    truth: Path | None


class Named(msgspec.Struct, gc=False):
    id: str | None = None
    severity: str = "error"


class Audit(msgspec.Struct):
    findings: list[Named]


def count_lines(path):
    with path.open("rb") as file:
        return sum(1 for _ in file)


def ids_in(path):
    decode = msgspec.json.Decoder(Named).decode
    with path.open("rb") as file:
        return {decode(line).id for line in file}


def datasets(args, folder):
    """The corpus, its start for the slow jobs, and then any real rows and larger corpus."""
    count, truth = count_lines(args.corpus), args.corpus.with_suffix(".truth.json")
    if count <= args.slow_rows:
        yield Rows(CORPUS, args.corpus, count, JOBS, truth)
    else:
        yield Rows(CORPUS, args.corpus, count, tuple(j for j in JOBS if j not in SLOW), truth)
        with args.corpus.open("rb") as file:
            (head := folder / "head.jsonl").write_bytes(b"".join(islice(file, args.slow_rows)))
        yield Rows(HEAD, head, args.slow_rows, ("json.loads", "dedup", *SLOW), truth)
    if args.real:
        real = folder / "real.jsonl"
        run([*CALLWRIGHT, "convert", *args.real, "--to", "openai", "-o", real], statuses=(0, 1))
        yield Rows(REAL, real, count_lines(real), JOBS, None)
    if large := args.large:
        jobs = ("json.loads", "audit", "dedup", "build")
        yield Rows(LARGE, large, count_lines(large), jobs, large.with_suffix(".truth.json"))


def command(job, source, output, args):
    template = [args.chat_template] if args.chat_template else []
    if job in BASELINES:
        model = [args.model, *template] if job == "transformers" else []
        return [
            args.baselines,
            Path(__file__).with_name("baselines.py"),
            job,
            source,
            output,
            *model,
        ]
    flags = {
        "audit": ["--json"],
        "dedup-semantic": ["--semantic"],
        "decontaminate": ["--against", args.against],
        "tokenize": ["--model", args.model, *(f"--chat-template={path}" for path in template)],
    }
    flags = [*flags.get(job, ()), *(["-o", output] * (job != "audit"))]
    workers = ["--workers", str(args.workers)] if args.workers else []
    return [*CALLWRIGHT, job.removesuffix("-semantic"), source, *flags, *workers]


def measure(job, rows, args, folder):
    """The job's quickest run. Each has a fresh folder, so that none resumes another."""
    if job in NEEDS and not getattr(args, NEEDS[job]):
        return Result(job, rows.name, rows.count, problem=f"needs --{NEEDS[job]}")
    results = []
    for _ in range(max(args.repeats, FLOOR_RUNS * (job == "json.loads" and rows.name != LARGE))):
        with tempfile.TemporaryDirectory(dir=folder) as work:
            output, printed = (
                Path(work, "out" if job == "build" else "out.jsonl"),
                Path(work, "said"),
            )
            try:
                with printed.open("wb") as stdout:
                    statuses = (0,) if job in BASELINES else (0, 1)
                    line = command(job, rows.path, output, args)
                    cost = run(line, stdout=stdout, statuses=statuses)
            except FailedError as error:
                return Result(job, rows.name, rows.count, problem=str(error))
            found = findings(job, rows, output, printed)
        results.append(Result(job, rows.name, rows.count, *cost, **found))
    return min(results, key=lambda result: result.cpu)


def findings(job, rows, output, printed):
    """How many rows the job dropped or flagged, and how that agrees with what was planted."""
    if job == "audit":
        found = msgspec.json.decode(printed.read_bytes(), type=Audit).findings
        flagged = {finding.id for finding in found if finding.severity == "error"}
        counts = {"flagged": len(flagged)}
    elif job == "jsonschema":
        flagged, counts = ids_in(output), {"flagged": count_lines(output)}
    elif job in (*DEDUPS, "decontaminate"):
        counts = {"flagged": rows.count - count_lines(output)}
    else:
        return {}
    if rows.truth is None or job == "decontaminate":
        return counts
    truth, present = json.loads(rows.truth.read_bytes()), ids_in(rows.path)
    if job in CHECKS:
        planted = {plant["id"] for plant in truth["invalid"]} & present
        hits = len(planted & flagged)
    else:
        # Dropping either row of a pair finds the copy. Dropping both loses a row.
        flagged = present - ids_in(output)
        copies = (*truth["exact_duplicates"], *truth["near_duplicates"])
        planted = [{plant["id"], plant["of"]} for plant in copies if plant["id"] in present]
        hits = sum(not pair.isdisjoint(flagged) for pair in planted)
    return counts | {"planted": len(planted), "found": hits, "wrong": len(flagged) - hits}


def start_up():
    """Median seconds, from runs that take turns."""
    commands = {"python": [sys.executable, "-c", "pass"], "help": [*CALLWRIGHT, "--help"]}
    runs = [{n: run(c, watch=False).wall for n, c in commands.items()} for _ in range(START_RUNS)]
    return {name: median(walls[name] for walls in runs) for name in commands}


def machine():
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return {
        "cores": cores,
        "memory": psutil.virtual_memory().total,
        "system": f"{platform.system()} {platform.machine()}",
        "python": platform.python_version(),
    }


def arguments():
    parser = options(__doc__)
    add = parser.add_argument
    add("corpus", type=Path, metavar="CORPUS.jsonl", help="as corpus.py writes it")
    add("--large", type=Path, metavar="CORPUS.jsonl", help="a larger one, to measure growth")
    add("--real", nargs="+", metavar="PATH", help="real rows, in any format")
    add("--against", metavar="PATH", help="the benchmark for decontaminate")
    add("--model", metavar="NAME", help="the tokenizer, for tokenize and transformers")
    add("--chat-template", metavar="FILE", help="one that prints tools, if the model's does not")
    add("--baselines", default=sys.executable, metavar="PYTHON", help="where they are installed")
    every = ("help", *JOBS)
    add("--jobs", nargs="+", choices=every, default=every, metavar="JOB", help=" ".join(every))
    add("--slow-rows", type=int, default=10_000, metavar="N", help=f"for {', '.join(SLOW)}")
    add("--workers", type=int, metavar="N", help="for Callwright's verbs (default: one a core)")
    add("--repeats", type=int, default=1, metavar="N", help="keep the quickest of N runs")
    add("--json", type=Path, metavar="FILE", help="write the figures here too")
    args = parser.parse_args()
    if min(args.repeats, args.slow_rows) < 1:
        parser.error("--repeats and --slow-rows must be at least 1")
    for corpus in filter(None, (args.corpus, args.large)):
        for path in (corpus, corpus.with_suffix(".truth.json")):
            if not path.is_file():
                parser.error(f"{path} is not there")
    return args


def main():
    args, results = arguments(), []
    os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
    # pip compiles what it installs, but an editable install may be compiled by every process.
    compileall.compile_dir(files("callwright"), quiet=1)
    start = start_up() if "help" in args.jobs else None
    with tempfile.TemporaryDirectory() as folder:
        for rows in list(datasets(args, Path(folder))):
            for job in (job for job in rows.jobs if job in args.jobs or job == "json.loads"):
                results.append(result := measure(job, rows, args, folder))
                said = result.problem or f"{result.cpu:.1f} CPU s"
                print(f"{rows.name}, {job}: {said}", file=sys.stderr, flush=True)
    judged, where = targets(results, start), machine()
    print(markdown(where, results, judged))
    if args.json:
        figures = {"version": 1, "machine": where, "start_up": start}
        figures |= {"results": results, "targets": judged}
        args.json.write_bytes(msgspec.json.format(msgspec.json.encode(figures)) + b"\n")
    return int(any(r.problem for r in results) or any(t.met is False for t in judged))


if __name__ == "__main__":
    try:
        sys.exit(main())
    except FailedError as error:
        sys.exit(str(error))
