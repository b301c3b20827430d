"""Every format that can be read, and which one a row is in."""

from collections.abc import Iterable
from functools import lru_cache

from callwright.errors import CallwrightError, suggest
from callwright.formats import (
    autoscientist,
    bfcl,
    chat,
    columns,
    gemini,
    harbor,
    hermes,
    native,
    nestful,
    pairs,
    responses,
    tau,
    toolace,
    toolrl,
    when2call,
    xlam,
)
from callwright.formats.base import Format
from callwright.formats.logs import batches, langfuse, langsmith, otel, request_rows, transcripts
from callwright.record import Json

BY_COLUMN = (
    "this is a table saved column by column. Save it row by row, as pandas does with "
    'to_json(orient="records", lines=True)'
)

# A row belongs to the first format that claims it, so the particular precede the general.
_BUILT_IN: tuple[Format, ...] = (
    native.FORMAT,
    when2call.TEST,
    bfcl.ACEBENCH,
    bfcl.FORMAT,
    xlam.FORMAT,
    autoscientist.FORMAT,
    nestful.SEAL,
    nestful.NESTOOLS,
    pairs.PREFERENCE,
    pairs.OPENAI,
    pairs.WHEN2CALL,
    pairs.SWIFT,
    pairs.LLAMAFACTORY,
    pairs.COMPLETION,
    langsmith.FORMAT,
    request_rows.LITELLM,
    langfuse.FORMAT,
    batches.FORMAT,
    request_rows.STORED,
    request_rows.PAIR,
    otel.FORMAT,
    transcripts.CLAUDE_CODE,
    transcripts.CODEX,
    xlam.HAMMER,
    toolrl.FORMAT,
    toolrl.RL,
    nestful.FORMAT,
    harbor.FORMAT,
    harbor.TRACES,
    tau.TAU,
    tau.TAU2,
    toolace.FORMAT,
    toolace.WRAPPED,
    hermes.FORMAT,
    hermes.EXAMPLES,
    chat.TOOLMIND,
    chat.SHAREGPT,
    when2call.SAKTHAI,
    toolace.MESSAGES,
    chat.LLAMAFACTORY,
    chat.SWIFT,
    chat.LANGCHAIN,
    chat.VERCEL,
    chat.BEDROCK,
    chat.ANTHROPIC,
    hermes.BUTTON,
    when2call.TRAIN,
    chat.OPENAI,
    request_rows.CHAT,
    responses.NEMO_GYM,
    responses.FORMAT,
    gemini.FORMAT,
    hermes.GLAIVE,
    xlam.PREDICTIONS,
    columns.FORMAT,
)
FORMATS = list(_BUILT_IN)
_BY_NAME = {known.name: known for known in FORMATS}
# What `convert --to` calls these formats, and the names of datasets that are in them.
_ALIASES = {
    "openai": "openai-sft openai-chat dolci mistral trl trl-sft sft",
    "openai-preference": "openai-dpo",
    "preference": "trl-dpo dpo",
    "anthropic": "claude",
    "sharegpt": "llama-factory apigen-mt",
    "ms-swift": "swift",
    "records": "record callwright hub",
    "dcagent": "traces",
    "harbor": "atif",
    "tau-bench": "tau",
    "button": "buttoninstruct",
    "bedrock": "converse",
    "vercel": "ai-sdk",
    "otel": "opentelemetry otlp jaeger openinference phoenix",
}
_MEANT = {alias: name for name, aliases in _ALIASES.items() for alias in aliases.split()}


def set_added(added: Iterable[Format]) -> None:
    """Make these the user's formats. They claim a row before any other but the record file."""
    formats = [_BUILT_IN[0], *added, *_BUILT_IN[1:]]
    names = [*(known.name for known in formats), *_MEANT]
    if taken := next((name for name in names if names.count(name) > 1), None):
        raise CallwrightError(f'another format that is read is named "{taken}".')
    FORMATS[:] = formats
    _BY_NAME.clear()
    _BY_NAME.update({known.name: known for known in formats})
    _with_keys.cache_clear()


def by_name(name: str) -> Format:
    """The format of that name, or the one that a column mapping describes."""
    if name.startswith(columns.PREFIX):
        return columns.mapped(name)
    spelled = name.lower().replace("_", "-")
    if (known := _BY_NAME.get(_MEANT.get(spelled, spelled))) is None:
        raise CallwrightError(f'"{name}" is not a format. {suggest(name, _BY_NAME)}')
    return known


def is_by_column(row: Json) -> bool:
    """Whether an object that cannot be read as a row is a whole table, a column under each key."""
    columns = list(row.values())
    if not columns or not all(isinstance(column, list | dict) and column for column in columns):
        return False
    if len({len(column) for column in columns}) > 1:
        return False
    if all(isinstance(column, dict) for column in columns):
        return all(index.isdigit() for column in columns for index in column)
    # One row's conversation is a list too, but of objects.
    listed = all(isinstance(column, list) for column in columns)
    return listed and len(columns) > 1 and not any(isinstance(c[0], dict) for c in columns)


def detect(row: Json) -> Format | None:
    """Each row is judged alone, so a file may mix formats and no sample can mislead."""
    for known in _with_keys(_filled(row)):
        if known.detect is None or known.detect(row):
            return known
    return None


def with_known_keys(row: Json) -> Json:
    """The row, with its keys in lower case if only that puts it in a known format."""
    lowered = {key.strip().lower(): value for key, value in row.items()}
    fits = len(lowered) == len(row) and lowered.keys() != row.keys() and detect(lowered)
    return lowered if fits else row


def detect_built_in(row: Json) -> Format | None:
    """For a row that a user's reader gave, which that reader must not be handed again."""
    fitting = (known for known in _with_keys(_filled(row)) if known in _BUILT_IN)
    return next((known for known in fitting if known.detect is None or known.detect(row)), None)


def why_unknown(row: Json) -> str:
    """Why no format claims a row, with the key that it lacks if it comes close to one."""
    if not row:
        return "the row is empty"
    present = {key for key, value in row.items() if value is not None}
    telling = present - {"id"}
    close = [known for known in FORMATS if len(known.keys - present) == 1 and known.keys & telling]
    listed = ", ".join(key if key in present else f"{key} (null)" for key in row)[:300]
    problem = f"no format has the keys {listed} with such values"
    if len(close) != 1:
        return f"{problem}; say which column holds what with --columns"
    return f'{problem}; {close[0].name} rows also need "{min(close[0].keys - present)}"'


def _filled(row: Json) -> tuple[str, ...]:
    return tuple([key for key, value in row.items() if value is not None])


@lru_cache(maxsize=256)
def _with_keys(keys: tuple[str, ...]) -> tuple[Format, ...]:
    fitting = (known for known in FORMATS if known.keys.issubset(keys))
    fitting = (known for known in fitting if not known.any_key or known.any_key.intersection(keys))
    return tuple(known for known in fitting if known.keys or known.detect)


# The table in docs/reference/formats.md

_START = "<!-- generated by python -m callwright.cli.reference docs -->"
_END = "<!-- end of generated text -->"


def docs_page(page: str) -> str:
    """The page, with the text between its markers made anew."""
    formats = sorted(FORMATS, key=lambda known: known.name)
    lines = [
        "| Name | Rows of | Recognised by | Tried on |",
        "|---|---|---|---|",
        *map(_row, formats),
        "",
        *(f"- **`{known.name}`**: {known.notes}" for known in formats if known.notes),
    ]
    return "\n".join([page.partition(_START)[0] + _START, *lines, _END + page.partition(_END)[2]])


def _row(known: Format) -> str:
    keys = ", ".join(f"`{key}`" for key in sorted(known.keys))
    signs = ", with ".join(filter(None, (keys, known.marks)))
    evidence = "real rows" if known.met_real_rows else "a description"
    return f"| `{known.name}` | {known.summary} | {signs} | {evidence} |"
