"""The official ``bfcl-eval`` package, which holds the data, the prompts and the backends.

An installed copy is used if it is the pinned version. Otherwise that wheel is fetched by pip,
without its dependencies, checked against its hash and unpacked into the cache.
"""

import compileall
import hashlib
import importlib.util
import re
import shutil
import subprocess
import sys
import tempfile
import warnings
import zipfile
from dataclasses import dataclass
from functools import cache
from importlib import import_module
from pathlib import Path
from types import ModuleType

from callwright import progress
from callwright.errors import CallwrightError
from callwright.files.scratch import cache_folder

_FETCH_SECONDS = 600
_NEVER_IMPORTED = re.compile(r"(?:mpmath.tests|bfcl_eval.(?:model_handler|scripts))\W")


@dataclass(frozen=True, slots=True)
class Pin:
    project: str
    version: str
    sha256: str
    landmark: str
    """A file that a usable copy of the package has."""
    exact: bool = False
    """Whether an installed copy of any other version is passed over."""

    @property
    def package(self) -> str:
        return self.project.replace("-", "_")

    @property
    def requirement(self) -> str:
        return f"{self.project}=={self.version}"


BFCL = Pin(
    "bfcl-eval",
    "2026.3.23",
    "3bb6dfa5f0c68ad403c9ec50b00db2bb3b4cc9b38ab1ff33f48fe30d853d3a0a",
    "data/BFCL_v4_format_sensitivity.json",
    exact=True,
)
MPMATH = Pin(
    "mpmath",
    "1.3.0",
    "a0b2b9fe80bbcd81a6647ff13108738cfb482d481d826cc0e02f5b35e5c88d2c",
    "__init__.py",
)


def data_folder() -> Path:
    return package_folder(BFCL) / "data"


def load(pin: Pin, module: str = "") -> ModuleType:
    """Import the package, or a module of it, without touching ``sys.path``."""
    if pin.package not in sys.modules:
        start = package_folder(pin) / "__init__.py"
        spec = importlib.util.spec_from_file_location(pin.package, start)
        if spec is None or spec.loader is None:
            raise CallwrightError(
                f"{start} cannot be imported. Delete its package from the cache, and run again."
            )
        sys.modules[pin.package] = package = importlib.util.module_from_spec(spec)
        try:
            spec.loader.exec_module(package)
        except BaseException:
            del sys.modules[pin.package]
            raise
    return import_module(f"{pin.package}.{module}" if module else pin.package)


@cache
def package_folder(pin: Pin) -> Path:
    spec = importlib.util.find_spec(pin.package)
    installed = Path(spec.origin).parent if spec and spec.origin else None
    if installed and (installed / pin.landmark).is_file():
        is_pinned = (installed.parent / f"{pin.package}-{pin.version}.dist-info").is_dir()
        if is_pinned or not pin.exact:
            return installed
    home = cache_folder() / "wheels" / f"{pin.package}-{pin.version}"
    if not (home / pin.package / pin.landmark).is_file():
        _fetch(pin, home)
    return home / pin.package


def _fetch(pin: Pin, home: Path) -> None:
    progress.announce(f"Fetching {pin.requirement}")
    try:
        home.parent.mkdir(parents=True, exist_ok=True)
        scratch = tempfile.TemporaryDirectory(dir=home.parent, prefix=".fetch-")
    except OSError as error:
        raise CallwrightError(
            f"{home.parent} cannot be written ({error.strerror}). "
            "Set CALLWRIGHT_CACHE to a folder that can."
        ) from error
    with scratch as folder:
        unpacked = Path(folder) / "unpacked"
        _download(pin, Path(folder), unpacked)
        with warnings.catch_warnings(action="ignore"):  # as an installer would, for quick imports
            compileall.compile_dir(unpacked, ddir=home, rx=_NEVER_IMPORTED, quiet=2)
        if not (home / pin.package / pin.landmark).is_file():
            shutil.rmtree(home, ignore_errors=True)
        try:
            unpacked.rename(home)
        except OSError:
            if not home.is_dir():  # otherwise another process has just done the same
                raise


def _download(pin: Pin, folder: Path, unpacked: Path) -> None:
    _pip(pin, "download", "--ignore-requires-python", "-d", str(folder), pin.requirement)
    for wheel in folder.glob("*.whl"):
        if hashlib.sha256(wheel.read_bytes()).hexdigest() == pin.sha256:
            with zipfile.ZipFile(wheel) as archive:
                archive.extractall(unpacked)
            return
    raise _unfetched(pin, f"the wheel that pip found does not have the SHA-256 {pin.sha256}")


def _pip(pin: Pin, *words: str) -> None:
    command = [sys.executable, "-m", "pip", *words]
    try:
        ran = subprocess.run(
            [*command, "--quiet", "--no-deps", "--only-binary", ":all:"],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=_FETCH_SECONDS,
        )
    except subprocess.TimeoutExpired:
        raise _unfetched(pin, f"no answer came in {_FETCH_SECONDS} s") from None
    if ran.returncode:
        said = ran.stderr.decode("utf-8", "replace").strip().splitlines()
        raise _unfetched(pin, said[-1] if said else f"exit status {ran.returncode}")


def _unfetched(pin: Pin, cause: str) -> CallwrightError:
    return CallwrightError(
        f"BFCL needs {pin.requirement}, which could not be fetched: {cause}. "
        f"Install it yourself with: pip install --no-deps {BFCL.requirement} {MPMATH.requirement}"
    )
