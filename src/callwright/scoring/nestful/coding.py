"""NESTFUL's coding functions: found in a folder that the user names, and run in a subprocess."""

import json
import os
import signal
import subprocess
import sys
import tempfile
from contextlib import suppress
from pathlib import Path
from typing import Any

import msgspec

from callwright.errors import CallwrightError
from callwright.scoring.nestful import child
from callwright.scoring.nestful.program import Failed, Instruction

_MAP = "func_file_map.json"
_KEPT_VARIABLES = ("PATH", "SYSTEMROOT", "LD_LIBRARY_PATH")


def function_files(folder: Path) -> dict[str, str]:
    """The file of each function in ``folder``. One that lies outside it is not offered."""
    try:
        listed = msgspec.json.decode((folder / _MAP).read_bytes(), type=dict[str, str])
    except OSError:
        raise CallwrightError(
            f"{folder} has no {_MAP}. Name NESTFUL's executable_functions folder."
        ) from None
    except msgspec.DecodeError as error:
        raise CallwrightError(
            f"{folder / _MAP}: expected names and files ({error}). Restore NESTFUL's folder."
        ) from None
    root = folder.resolve()
    paths = {name: (root / file).resolve() for name, file in listed.items()}
    return {name: str(p) for name, p in paths.items() if p.is_relative_to(root) and p.is_file()}


def run_apart(program: list[Instruction]) -> Any:
    """Run in a new process and an empty folder, with limits and no keys. Raises ``Failed``."""
    with tempfile.TemporaryDirectory(prefix="callwright-", ignore_cleanup_errors=True) as name:
        folder = Path(name)
        given, result, work = folder / "program.json", folder / "result.json", folder / "work"
        work.mkdir()
        try:
            given.write_text(json.dumps(program), "utf-8")
        except (TypeError, ValueError):
            raise Failed("an argument is not a JSON value") from None
        _wait([sys.executable, "-B", "-P", "-m", child.__name__, str(given), str(result)], work)
        try:
            outcome = json.loads(result.read_text("utf-8"))
        except (OSError, ValueError, RecursionError):
            raise Failed("the process that ran the calls ended without a result") from None
    if "error" in outcome:
        raise Failed(outcome["error"])
    return outcome["value"]


def _wait(command: list[str], work: Path) -> None:
    environment = {
        **{name: os.environ[name] for name in _KEPT_VARIABLES if name in os.environ},
        **dict.fromkeys(("HOME", "USERPROFILE", "TMPDIR", "TEMP"), str(work)),
        **dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "PYTHONUTF8"), "1"),
        "PYTHONHASHSEED": "0",
        "PYTHONPATH": os.pathsep.join(str(Path(entry).absolute()) for entry in sys.path if entry),
    }
    nowhere = subprocess.DEVNULL
    with subprocess.Popen(
        command,
        cwd=work,
        env=environment,
        stdin=nowhere,
        stdout=nowhere,
        stderr=nowhere,
        start_new_session=True,
    ) as process:
        try:
            process.wait(child.SECONDS)
        except subprocess.TimeoutExpired:
            raise Failed(f"the calls took more than {child.SECONDS:g} s") from None
        finally:
            if sys.platform != "win32":
                with suppress(OSError):
                    os.killpg(process.pid, signal.SIGKILL)
            process.kill()
