"""A build's recipe for another machine: it holds no folder, key or model server of the first."""

import re
from collections.abc import Callable, Sequence

from callwright.envs import BUILT_IN
from callwright.files.remote import shown
from callwright.record import Json

_OUTSIDE = re.compile(r"[/\\~]|[A-Za-z]:[/\\]|\.\.[/\\]|file:")
_GLOB = re.compile(r"[*?\[]")


class Portable:
    """Paths that leave the recipe's folder are cut to their ends, as far as they still differ."""

    def __init__(self, recipe: Json, plugins: Sequence[str]) -> None:
        recipe = recipe | {"plugins": list(plugins) or recipe.get("plugins") or None}
        paths: dict[str, None] = {}
        _with_paths(recipe, lambda path: paths.setdefault(path) or path)
        self._short: dict[str, str] = {p: shown(p) for p in paths if not _OUTSIDE.match(p)}
        for path in filter(_OUTSIDE.match, paths):
            self._short[path] = self._unused_end(path)
        self.recipe = _with_paths(recipe, self._short.__getitem__)
        named = (*self.recipe.get("plugins", ()), *self.recipe.get("environments", ()))
        self.code = [name for name in named if name not in BUILT_IN]

    def file(self, label: str) -> str:
        """Where the recipe now looks for a file that it found under ``label``."""
        if not _OUTSIDE.match(label):
            return shown(label)
        parts = _parts(label)
        for path, short in self._short.items():
            cut, first = len(_parts(path)) - len(_parts(short)), _parts(short)[:1]
            start = _parts(path)[: cut + (not _GLOB.search("".join(first)))]
            if path != short and parts[: len(start)] == start:
                return "/".join(parts[cut:])
        return "/".join(parts[-1:])

    def _unused_end(self, path: str) -> str:
        parts = _parts(path)
        # A glob keeps the folder that it searches.
        start = next((i - 1 for i, part in enumerate(parts) if _GLOB.search(part)), len(parts) - 1)
        ends = ["/".join(parts[i:]) or "data" for i in range(max(start, 0), -1, -1)]
        ends.append(f"{len(self._short)}/{ends[0]}")
        return next(end for end in ends if end not in self._short.values())


def _parts(path: str) -> list[str]:
    return [part for part in re.split(r"[/\\]", path) if part not in ("", ".", "..", "~")]


def _with_paths(recipe: Json, change: Callable[[str], str]) -> Json:
    def changed(table: Json, *keys: str) -> Json:
        table = {key: value for key, value in table.items() if value is not None}
        for key in filter(table.__contains__, keys):
            value = table[key]
            table[key] = change(value) if isinstance(value, str) else list(map(change, value))
        return table | ({"embedder_url": "YOUR_SERVER"} if "embedder_url" in table else {})

    return changed(recipe, "environments", "exclude", "plugins") | {
        "sources": [changed(_as_written(spec), "path", "tools") for spec in recipe["sources"]],
        "dedup": changed(recipe["dedup"], "embedder"),
        "decontaminate": changed(recipe["decontaminate"], "against", "embedder"),
    }


def _as_written(source: Json) -> Json:
    """A model would write other rows, so a rebuild reads those that it wrote."""
    if not source.get("synth"):
        return source
    name = source.get("name") or "".join(_parts(source["path"])[-1:])
    return source | {"path": f"{source['path']}/records.jsonl", "name": name, "synth": None}
