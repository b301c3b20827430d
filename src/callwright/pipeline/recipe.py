"""What a build should do. ``docs/reference/recipe.md`` describes each key."""

import difflib
import re
import tomllib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import msgspec
from msgspec import Meta, Struct

from callwright.curate.decontaminate import DecontaminationSettings
from callwright.curate.duplicates import DedupSettings
from callwright.curate.splitting import SplitSizes
from callwright.derive.registry import KINDS, default_shares
from callwright.envs import BUILT_IN
from callwright.errors import CallwrightError, suggest
from callwright.files.remote import shown
from callwright.models.endpoint import OPTIONS, without_query
from callwright.plugins.loading import use_from

RECIPE_VERSION = 1

_Count = Annotated[int, Meta(ge=0)]
_MOST_DERIVED = 0.9
_AFTER_NAME = re.compile(r"^.*?@(?=https?://)")
_LOOPBACK = re.compile(r"https?://(localhost|127(\.\d{1,3}){3}|\[::1\])(:\d+)?(/[\w./-]*)?")


if TYPE_CHECKING:
    _EndpointKeys = Struct
else:
    _EndpointKeys = msgspec.defstruct(
        "EndpointKeys",
        [(name, option.metadata["type"] | None, None) for name, option in OPTIONS.items()],
        frozen=True,
        kw_only=True,
        omit_defaults=True,
    )


class ModelSpec(_EndpointKeys, frozen=True, kw_only=True):
    """A model, and any of the options of ``Endpoint``. Those left out keep their defaults."""

    model: str
    base_url: str | None = None


class TeacherSpec(ModelSpec, frozen=True, kw_only=True):
    """The model that makes the edits of text which the offline rules cannot."""

    path: str | None = None
    """The folder of its stored replies."""


class SynthSpec(ModelSpec, frozen=True, kw_only=True):
    """The arguments of ``synth``, whose folder is the source's ``path``."""

    rows: Annotated[int, Meta(ge=1)]
    tools: str | None = None
    environment: str | None = None
    short: Annotated[float, Meta(ge=0, le=1)] = 0.5
    system: str | None = None
    examples: str | None = None
    languages: tuple[str, ...] = ()
    tool_budget: Annotated[int, Meta(ge=1)] | None = None
    role_play: bool = False
    seed: int = 0
    prompts: str | None = None
    user_model: str | None = None
    tool_model: str | None = None
    judge_model: str | None = None

    def __post_init__(self) -> None:
        if (self.tools is None) == (self.environment is None):
            raise CallwrightError("[sources.synth] needs either tools or environment.")
        addresses = (getattr(self, key) for key in self.__struct_fields__ if _names_server(key))
        if any("?" in address for address in addresses if address):
            raise CallwrightError(
                "A recipe is copied into stats.json, so its URLs may have no query, which could "
                "hold a key. Run `callwright synth`, and name its records.jsonl as the source."
            )


class SourceSpec(Struct, frozen=True, omit_defaults=True):
    path: str
    name: str | None = None
    format: str | None = None
    tools: str | None = None
    license: str | None = None
    url: str | None = None
    citation: str | None = None
    weight: Annotated[float, Meta(gt=0, le=1e9)] | None = None
    max_rows: _Count | None = None
    synth: SynthSpec | None = None


class Decontamination(DecontaminationSettings, frozen=True):
    against: tuple[str, ...] = ()


class Recipe(Struct, frozen=True, kw_only=True):
    version: Literal[1] = 1
    name: str = "Tool-calling training set"
    seed: int = 0
    sources: tuple[SourceSpec, ...] = ()
    shares: dict[str, float] = {}
    """Only the kinds whose share is not the default."""
    caps: dict[str, int] = {}
    pairs: Annotated[float, Meta(ge=0, le=1)] = 0.25
    max_tools: Annotated[int, Meta(ge=1)] | None = None
    catalogue: bool | None = None
    """``None`` looks for a fixed catalogue in the rows."""
    environments: tuple[str, ...] | None = None
    """``None`` stands for the built-in ones, or for none with a fixed catalogue."""
    exclude: tuple[str, ...] = ()
    """Folders that ``bench`` wrote."""
    plugins: tuple[str, ...] = ()
    """Files, modules or installed plugins with your own rules, formats and kinds."""
    teacher: TeacherSpec | None = None
    keep_failed: bool = False
    keep_secrets: bool = False
    splits: SplitSizes | None = None
    dedup: DedupSettings = DedupSettings()
    decontaminate: Decontamination = Decontamination()

    def __post_init__(self) -> None:
        for table, values in (("shares", self.shares), ("caps", self.caps)):
            for kind, value in values.items():
                if kind not in KINDS:
                    raise CallwrightError(f'[{table}] has no kind "{kind}". {suggest(kind, KINDS)}')
                if not value >= 0:
                    raise CallwrightError(f"{table}.{kind} must be 0 or more, not {value}.")
        if (total := sum(self.all_shares.values())) > _MOST_DERIVED:
            raise CallwrightError(
                f"The shares add up to {total:g}, counting the defaults of kinds not listed. They "
                f"are fractions of the finished set, so keep the sum under {_MOST_DERIVED}."
            )
        if not self.sources:
            raise CallwrightError('There is no source. Add [[sources]] with path = "rows.jsonl".')
        if self.decontaminate != Decontamination() and not self.decontaminate.against:
            raise CallwrightError("[decontaminate] needs against = [...], the sets to keep out.")

    @property
    def all_environments(self) -> tuple[str, ...]:
        """With a fixed catalogue, the built-in ones are used only if a share asks for them."""
        if self.environments is not None:
            return self.environments
        asked = any(share and not KINDS[kind].make for kind, share in self.shares.items())
        return BUILT_IN if asked or not self.catalogue else ()

    @property
    def all_shares(self) -> dict[str, float]:
        """Each kind's share. With no environments, their kinds default to none."""
        worlds = not self.catalogue if self.environments is None else bool(self.environments)
        return default_shares(catalogue=bool(self.catalogue), environments=worlds) | self.shares


_TABLES: dict[str, type[Struct]] = {
    "sources": SourceSpec,
    "sources.synth": SynthSpec,
    "teacher": TeacherSpec,
    "splits": SplitSizes,
    "dedup": DedupSettings,
    "decontaminate": Decontamination,
}


@contextmanager
def open_recipe(path: Path, *, trust: bool = False) -> Iterator[Recipe]:
    """The recipe, with its plugins in force until the block ends.

    Without ``trust``, a recipe that would run code or reach another machine is refused unrun.
    Raises ``CallwrightError`` with the file, the key and the way to fix it.
    """
    with ExitStack() as stack:
        try:
            table = _table(path)
            if not trust and (powers := _powers(table)):
                raise CallwrightError(
                    f"this recipe would {', and '.join(powers)}. Read it, and if you trust it, add "
                    "--trust-recipe (trust_recipe=True in Python)."
                )
            # Its shares may name the kinds that they add.
            names = msgspec.convert(table, _Code).plugins
            stack.enter_context(use_from(path.parent, *names))
            _check_keys(table, Recipe, "")
            recipe = msgspec.convert(table, Recipe)
        except msgspec.ValidationError as error:
            raise CallwrightError(f"{path}: {str(error).replace('$.', '')}") from None
        except CallwrightError as error:
            raise CallwrightError(f"{path}: {error}") from error.__cause__
        yield recipe


class _Code(Struct):
    plugins: tuple[str, ...] = ()
    environments: tuple[str, ...] = ()


def _powers(table: dict[str, Any]) -> list[str]:
    """What the recipe would do beyond reading data, each as the end of a sentence."""
    code = msgspec.convert(table, _Code)
    settings = [(key, value) for key, value in _settings(table) if isinstance(value, str)]
    worlds = [*code.environments, *(value for key, value in settings if key == "environment")]
    powers = [f"run the Python code {name!r}" for name in code.plugins]
    for name in worlds:
        if name not in BUILT_IN:
            is_typo = difflib.get_close_matches(name, BUILT_IN)
            hint = f" ({suggest(name, BUILT_IN)})" if is_typo else ""
            powers.append(f"run the Python code {name!r}{hint}")
    for key, value in settings:
        if key.endswith("key_env") and value:
            powers.append(f"send the variable {value!r} to a server")
        elif _names_server(key) and "://" in value:
            url = value if key.endswith("url") else _AFTER_NAME.sub("", value)
            if not _LOOPBACK.fullmatch(url):
                powers.append(f"send your data to {without_query(shown(url))!r}")
    return list(dict.fromkeys(powers))


def _names_server(key: str) -> bool:
    """A role's model may be written as ``NAME@URL``."""
    return key.endswith(("url", "model"))


def _settings(value: object, key: str = "") -> Iterator[tuple[str, object]]:
    """Every key and plain value at any depth, so that a new table needs no check of its own."""
    if isinstance(value, dict):
        for inner, each in value.items():
            yield from _settings(each, inner)
    elif isinstance(value, list):
        for each in value:
            yield from _settings(each, key)
    else:
        yield key, value


def _table(path: Path) -> dict[str, Any]:
    """The file's keys, with the short ways of writing them spelt out."""
    try:
        data = path.read_bytes()
        text = data.decode("utf-16" if data[:2] in (b"\xff\xfe", b"\xfe\xff") else "utf-8-sig")
        table = tomllib.loads(text)
    except FileNotFoundError:
        raise CallwrightError("no such recipe. `callwright init` writes one.") from None
    except (tomllib.TOMLDecodeError, UnicodeDecodeError, RecursionError) as error:
        raise CallwrightError(f"not valid TOML: {error}") from None
    if table.get("version", RECIPE_VERSION) != RECIPE_VERSION:
        raise CallwrightError(
            f"This is a version {table['version']!r} recipe, and this release reads version "
            f"{RECIPE_VERSION}. Upgrade callwright."
        )
    if isinstance(table.get("sources"), list):
        table["sources"] = [{"path": s} if isinstance(s, str) else s for s in table["sources"]]
    lists = ((table, "exclude"), (table, "plugins"), (table.get("decontaminate"), "against"))
    for section, key in lists:
        if isinstance(section, dict) and isinstance(section.get(key), str):
            section[key] = [section[key]]
    return table


def _check_keys(table: dict[str, Any], shape: type[Struct], where: str) -> None:
    for key, value in table.items():
        if key not in shape.__struct_fields__:
            raise CallwrightError(f'unknown key "{where}{key}". {_hint(key, shape)}')
        if where + key in _TABLES:
            for inner in value if isinstance(value, list) else [value]:
                if isinstance(inner, dict):
                    _check_keys(inner, _TABLES[where + key], f"{where}{key}.")


def _hint(key: str, shape: type[Struct]) -> str:
    if key in Recipe.__struct_fields__:
        return "It belongs at the top of the file, above the first [table]."
    if key in KINDS:
        return "It belongs under [shares]."
    return suggest(key, shape.__struct_fields__)
