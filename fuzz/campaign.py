"""Run one target under atheris for a span of CPU time. A failure is saved, and the run goes on."""

import argparse
import os
import signal
import sys
import tempfile
import time
import traceback
import warnings
from collections import Counter
from collections.abc import Callable, Iterable
from hashlib import sha1
from pathlib import Path
from typing import NoReturn

import atheris

HANG_SECONDS = 5
MOST_BYTES = 16_384
FILE = Path(tempfile.gettempdir(), f"callwright-fuzz-{os.getpid()}")
"""Where a target that reads a file puts its input."""

Check = Callable[[bytes], None]
Mutate = Callable[[bytes, int], bytes | None]
"""A changed input, given a seed; ``None`` leaves the change to libFuzzer."""


class Hang(BaseException):
    """Not an ``Exception``, so that the code under test cannot swallow it."""


def run(
    name: str,
    check: Check,
    seeds: Callable[[list[Path]], Iterable[bytes]],
    mutate: Mutate,
) -> NoReturn:
    """Fuzz ``check`` as the command line asks. Exits 1 if anything failed."""
    parser = argparse.ArgumentParser(description=sys.modules["__main__"].__doc__)
    parser.add_argument("folders", nargs="*", type=Path, help="real files to start from")
    parser.add_argument("--seconds", type=float, default=600, help="CPU time to spend")
    parser.add_argument("--work", type=Path, default=Path("out/fuzz"), help="corpus and failures")
    args = parser.parse_args()
    corpus, failures = args.work / name / "corpus", args.work / name / "failures"
    corpus.mkdir(parents=True, exist_ok=True)
    failures.mkdir(exist_ok=True)
    # An earlier failure is tried again, and saved again if it still fails.
    for path in failures.glob("*.input"):
        path.with_suffix(".txt").unlink(missing_ok=True)
        path.replace(corpus / path.name)
    for seed in seeds(args.folders):
        if len(seed) <= MOST_BYTES:
            (corpus / sha1(seed).hexdigest()).write_bytes(seed)

    warnings.simplefilter("ignore")
    found: Counter[str] = Counter()
    executions, start = 0, time.process_time()

    def execute(data: bytes) -> None:
        nonlocal executions
        executions += 1
        if failure := attempt(check, data):
            place = _place(failure)
            if not found[place]:
                (failures / f"{place}.input").write_bytes(data)
                trace = "".join(traceback.format_exception(failure))
                (failures / f"{place}.txt").write_text(trace, "utf-8", "backslashreplace")
            found[place] += 1
        if (spent := time.process_time() - start) >= args.seconds:
            print(f"{name}: {executions:,} executions in {spent:.0f} s of CPU, {len(found)} faults")
            for place, count in found.items():
                print(f"  {count:,} times: {failures / place}.txt")
            sys.stdout.flush()
            FILE.unlink(missing_ok=True)
            os._exit(bool(found))  # libFuzzer would take SystemExit for a crash

    def mutator(data: bytes, most: int, seed: int) -> bytes:
        changed = mutate(data, seed)
        return atheris.Mutate(data, most) if changed is None else changed[:most]

    flags = [f"-max_len={MOST_BYTES}", f"-artifact_prefix={failures}{os.sep}", "-reload=0"]
    flags.append("-rss_limit_mb=4096")  # a long run of the readers can pass the default, 2 GB
    atheris.Setup([sys.argv[0], *flags, str(corpus)], execute, custom_mutator=mutator)
    atheris.Fuzz()
    raise AssertionError("libFuzzer does not return")


def attempt(check: Check, data: bytes) -> BaseException | None:
    """What ``check`` raised, if anything. Too much CPU time is a ``Hang``."""
    signal.signal(signal.SIGVTALRM, _hang)
    signal.setitimer(signal.ITIMER_VIRTUAL, HANG_SECONDS)
    try:
        check(data)
    except (Exception, Hang) as failure:
        return failure
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
    return None


def _hang(*_: object) -> NoReturn:
    raise Hang(f"still running after {HANG_SECONDS} s of CPU")


def _place(failure: BaseException) -> str:
    """Failures of one type on one line of the package, or of the check, are one fault."""
    frames = traceback.extract_tb(failure.__traceback__)
    own = [frame for frame in frames if "callwright" in Path(frame.filename).parts]
    last = (own or frames)[-1]
    return f"{type(failure).__name__}-{Path(last.filename).stem}-{last.lineno}"
