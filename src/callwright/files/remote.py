"""Inputs and outputs at URLs, through fsspec. Both pass through a local copy."""

import os
import re
import tempfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Any
from urllib.parse import unquote, urlsplit

from callwright import progress
from callwright.errors import CallwrightError, first_line
from callwright.files import hub
from callwright.files.scratch import copies_folder

_URL = re.compile(r"[a-z][a-z0-9+.-]+(?:::[a-z][a-z0-9+.-]+)*://", re.IGNORECASE)
_USER = re.compile(r"(?<=://)[^/?#\s]*@")
_QUERY = re.compile(r"(https?://[^?#\s]*)[?#][^\s'\"]*", re.IGNORECASE)
_FROM_WILDCARD = re.compile(r"[^/]*[*?\[].*")
_WEB = ("http://", "https://")
_FILE = "file://"

_origins: dict[Path, str] = {}


@dataclass(frozen=True, slots=True)
class Fetched:
    files: list[tuple[Path, str]]
    """Each local copy, and its URL as messages name it."""
    others: list[tuple[Path, str]]
    """Files of the folder that were not wanted, and so not copied."""
    named: bool
    """Whether the URL was that of one file."""


def is_url(given: str | os.PathLike[str]) -> bool:
    return isinstance(given, str) and bool(_URL.match(given)) and not given.startswith(_FILE)


def local(given: str | os.PathLike[str]) -> str:
    """``given``, or the path that a ``file://`` URL stands for."""
    if not (name := os.fspath(given)).startswith(_FILE):
        return name
    name = name.removeprefix(_FILE).removeprefix("localhost")
    # Path.as_uri escapes a name, and fsspec does not.
    plain = re.sub(r"^/(?=[A-Za-z]:)", "", name) if os.name == "nt" else name
    return plain if os.path.lexists(plain) else unquote(plain)


def shown(text: str) -> str:
    """Text without the passwords and signed queries of its URLs."""
    return text if text.startswith(hub.SCHEME) else _QUERY.sub(r"\1", _USER.sub("", text))


def name_of(url: str) -> str:
    """The last part of the URL's path."""
    path = urlsplit(url).path if url.startswith(_WEB) else url.partition("://")[2]
    name = PurePosixPath(path.partition("::")[0].replace("\\", "/")).name
    return name if name not in ("", "..") else "data"


def renamed(url: str, name: str) -> str:
    head, _, tail = url.rstrip("/").rpartition(name_of(url))
    return f"{head}{name}{tail}"


def origin_of(path: Path) -> str | None:
    """The URL that a local file was copied from."""
    return _origins.get(path)


def fetch(url: str, wanted: Callable[[str], bool]) -> Fetched:
    """Copy the file at ``url``, or the ``wanted`` files of a folder or glob."""
    with _reaching(url, "read") as (system, path):
        named = url.startswith(_WEB) or system.isfile(path)
        found = [path] if named else _under(system, path)
        if not found:
            raise FileNotFoundError(path)
        root = _FROM_WILDCARD.sub("", path)
        folder = Path(tempfile.mkdtemp(dir=copies_folder()))
        fetched = Fetched([], [], named)
        for each in progress.track("downloading", found, len(found)):
            name = name_of(url) if named else each.removeprefix(root).lstrip("/")
            copy = folder / name
            if folder.resolve() not in copy.resolve().parents:
                raise ValueError("it lists a file outside itself")
            label = shown(url if named else system.unstrip_protocol(each))
            if not (named or wanted(name)):
                fetched.others.append((copy, label))
                continue
            copy.parent.mkdir(parents=True, exist_ok=True)
            system.get_file(each, str(copy))
            _origins[copy] = _key(system, each)
            fetched.files.append((copy, label))
    return fetched


def check_output(url: str, inputs: Iterable[Path], marker: str | None = None) -> None:
    """Refuse now what would be refused after the work. ``marker`` is that of a folder."""
    if url.startswith(hub.SCHEME):
        raise CallwrightError(f"{url}: write to a folder, and upload it with `callwright push`.")
    if marker and url.startswith(_WEB):
        raise CallwrightError(f"{shown(url)}: a folder cannot be written over HTTP.")
    with _reaching(url, "written") as (system, path):
        key = _key(system, path)
        for origin in filter(None, map(origin_of, inputs)):
            if origin == key or origin.startswith(f"{key}/"):
                raise CallwrightError(
                    f"{shown(url)}: writing here would replace an input. Choose another output."
                )
        if marker and system.find(path) and not system.exists(f"{path}/{marker}"):
            raise CallwrightError(
                f"{shown(url)} holds files that are not an earlier output. Name a new folder."
            )


def upload(file: Path, url: str) -> None:
    progress.announce("uploading")
    with _reaching(url, "written") as (system, path):
        if url.startswith(_WEB):
            size = {"Content-Length": str(file.stat().st_size)}
            system.put_file(str(file), path, method="put", headers=size)
        elif system.async_impl:  # an object store, which shows an object only once it is whole
            system.put_file(str(file), path)
        else:
            with _drafts(system, {path: file}) as drafts:
                system.mv(drafts[path], path)


def upload_folder(folder: Path, url: str, marker: str) -> None:
    """A store cannot swap folders. So ``marker`` is absent while the files take their places."""
    progress.announce("uploading")
    names = [file.relative_to(folder).as_posix() for file in folder.rglob("*") if file.is_file()]
    names.sort(key=lambda name: (name == marker, name))
    with (
        _reaching(url, "written") as (system, path),
        _drafts(system, {f"{path}/{name}": folder / name for name in names}) as drafts,
    ):
        if system.exists(f"{path}/{marker}"):
            system.rm_file(f"{path}/{marker}")
        for target, draft in drafts.items():
            system.mv(draft, target)


def remove(url: str) -> None:
    if not url.startswith(_WEB):  # where fsspec cannot
        with _reaching(url, "removed") as (system, path):
            if system.isfile(path):
                system.rm_file(path)


@contextmanager
def _drafts(system: Any, files: dict[str, Path]) -> Iterator[dict[str, str]]:
    """Upload each file under a hidden name beside its target."""
    drafts, tag = {}, os.urandom(4).hex()
    try:
        for target, file in files.items():
            parent, slash, name = target.rpartition("/")
            drafts[target] = f"{parent}{slash}.{name}.{tag}.partial"
            with suppress(OSError):
                system.makedirs(parent, exist_ok=True)
            system.put_file(str(file), drafts[target])
        yield drafts
    except BaseException:
        for draft in drafts.values():
            with suppress(Exception):
                system.rm_file(draft)
        raise


def _under(system: Any, path: str) -> list[str]:
    matches = system.glob(path) if _FROM_WILDCARD.search(path) else [path]
    found = {name for match in matches for name in system.find(match)}
    return sorted(found, key=lambda name: name.split("/"))


def _key(system: Any, path: str) -> str:
    return shown(system.unstrip_protocol(path)).rstrip("/")


@contextmanager
def _reaching(url: str, done: str) -> Iterator[tuple[Any, str]]:
    """The URL's file system and path. Each system has its own errors, which may hold the URL."""
    try:
        from fsspec.core import url_to_fs

        web = url.startswith(_WEB)
        system, path = url_to_fs(url, **({"client_kwargs": _web_client()} if web else {}))
        system.invalidate_cache()
        yield system, path if web else path.rstrip("/")
    except CallwrightError:
        raise
    except FileNotFoundError:
        raise CallwrightError(f"{shown(url)}: no such file or folder. Check the URL.") from None
    except Exception as error:
        cause = shown(first_line(error)) or type(error).__name__
        raise CallwrightError(f"{shown(url)}: cannot be {done} ({cause}).") from None


def _web_client() -> dict[str, Any]:
    from aiohttp import ClientTimeout

    # By default a transfer is cut off after five minutes, however well it is going.
    return {"timeout": ClientTimeout(sock_connect=30, sock_read=300), "trust_env": True}
