"""A tool's schema changed after a call was made: ``drift_add_required``, ``drift_enum`` and
``drift_rename``.

The row offers the new schema. The old call stays in the history with weight 0, and all three kinds
lead up to the last turn alike, so only the schema says whether to ask or to call.
"""

import json

from callwright.derive.draw import Draw
from callwright.derive.english import listed, name_words, spoken, topics, wordset
from callwright.derive.likeness import need_of
from callwright.derive.necessity import needs_a_tool
from callwright.derive.phrases import dialogue, replies
from callwright.derive.positive import Positive, arguments_of, derived, numbered, positive_of
from callwright.derive.values import is_said
from callwright.errors import RowError
from callwright.record import Json, Message, Record, Tool, replace

# Values that belong to the caller's own set-up, so that no request on another subject implies one.
_NEW_PARAMETERS = (
    ("workspace_id", "workspace ID", "ID of the workspace that the request is made for."),
    ("billing_code", "billing code", "The billing code that usage is charged to."),
    ("cost_center", "cost center", "The cost center that pays for this request."),
    ("tenant_id", "tenant ID", "The caller's tenant ID."),
    ("organization_id", "organization ID", "ID of the organization making the request."),
    ("subscription_number", "subscription number", "The caller's subscription number."),
    ("approval_reference", "approval reference", "Reference of the approval for this request."),
    ("license_number", "license number", "The license number under which the service is used."),
    ("billing_email", "billing email", "The email address that usage invoices go to."),
    ("contract_number", "contract number", "Number of the caller's service contract."),
    ("department_code", "department code", "Code of the department that the caller belongs to."),
)
_SYNONYMS = {
    "id": "identifier",
    "query": "search_text",
    "q": "search_text",
    "keyword": "search_term",
    "limit": "max_results",
    "page": "page_number",
    "city": "city_name",
    "country": "nation",
    "location": "place",
    "url": "link",
    "text": "content",
    "username": "user_handle",
    "symbol": "ticker",
    "language": "locale",
    "lang": "locale",
    "start": "begin",
    "end": "finish",
    "amount": "sum",
    "type": "kind",
    "category": "section",
    "name": "label",
    "email": "mail",
    "number": "num",
    "numbers": "values",
    "nums": "values",
    "date": "day",
    "code": "key",
}
_PREFERENCES = wordset("""
    language lang locale hl currency format unit units sort order ordering size mode quality
    priority genre platform style interval range frequency timeframe class color
    colour speed resolution cabin shipping difficulty power
""")
_SUBJECTS = wordset("base from source target to original input convert")
_LANGUAGES = {
    "en": "English",
    "es": "Spanish",
    "fr": "French",
    "de": "German",
    "it": "Italian",
    "ja": "Japanese",
    "pt": "Portuguese",
    "nl": "Dutch",
}
_KNOWN_SETS = (
    (wordset("language lang locale hl"), tuple(_LANGUAGES)),
    (wordset("language lang"), tuple(_LANGUAGES.values())),
    (wordset("currency"), ("USD", "EUR", "GBP", "JPY", "CAD", "AUD", "CHF")),
    (wordset("format"), ("PDF", "EPUB", "DOCX", "HTML")),
    (wordset("format"), ("json", "xml", "csv", "yaml")),
    (wordset("format"), ("png", "jpeg", "webp", "svg")),
    (wordset("platform"), ("Facebook", "Instagram", "LinkedIn", "TikTok", "Pinterest")),
    (wordset("genre"), ("comedy", "drama", "horror", "romance", "thriller", "fantasy")),
)
_MOST_OPTIONS = 6


def add_required(record: Record, draw: Draw) -> list[Record]:
    positive = positive_of(record)
    _, tool, _ = positive.only_call()
    if not needs_a_tool(tool, positive.request):
        raise RowError("answerable_without_a_tool", "nobody would need an account for this")
    name, label, description = draw.rng.choice(_NEW_PARAMETERS)
    known = " ".join(
        [positive.request, *(m.content or "" for m in positive.before), *tool.properties]
    )
    if (topics(name) - {"id", "number", "cod"}) & topics(known) or "@" in known:
        raise RowError("value_can_be_inferred", "the conversation may hold the new value")
    properties = {**tool.properties, name: {"type": "string", "description": description}}
    changed = _with(tool, properties, [*tool.required, name])
    text = draw.in_turn(replies.NOW_REQUIRED).format(label=label)
    reply = Message("assistant", text, no_call="clarify", missing=(name,))
    return [_drifted(positive, "drift_add_required", changed, reply, draw)]


def enum(record: Record, draw: Draw) -> list[Record]:
    """The option that the user named is withdrawn, or free text becomes a list without it.

    Only a preference, such as a language, is withdrawn. Offering Madrid for Tokyo helps nobody.
    """
    positive = positive_of(record)
    tool, calls = positive.needed[0], [arguments_of(call) for call in positive.calls]
    for name, old in calls[0].items() if len(positive.needed) == 1 else ():
        if not isinstance(old, str) or _PREFERENCES.isdisjoint(name_words(name)):
            continue
        parts = set(name_words(name))
        if parts & _SUBJECTS or any(arguments.get(name) != old for arguments in calls):
            continue
        spec = tool.properties.get(name, {})
        options = [o for o in spec.get("enum") or _peers(parts, old, draw) if o != old]
        if not 2 <= len(options) <= _MOST_OPTIONS or not _is_named(old, positive.request):
            continue
        if old in _LANGUAGES and f" in {_LANGUAGES[old]}" not in positive.request:
            continue  # "this English text" states a fact, not a wish
        # Another option that the request also names, or a catch-all, would be the obvious choice.
        if any(_is_named(str(o), f"{positive.request} all any other both auto") for o in options):
            continue
        if _is_named(old, f"{tool.name} {tool.description} {options}"):
            continue
        label = "language" if old in _LANGUAGES else spoken(name)
        # The old description may list the old options, and a default would answer the question.
        narrowed = {"type": "string", "description": f"The {label} to use.", "enum": options}
        changed = _with(tool, {**tool.properties, name: narrowed}, tool.required)
        said, *offered = (_LANGUAGES.get(str(option), option) for option in (old, *options))
        text = draw.in_turn(replies.NO_LONGER_ALLOWED).format(
            old=said,
            label=label,
            options=listed([f'"{option}"' for option in offered], "or"),
        )
        reply = Message("assistant", text, no_call="clarify", missing=(name,))
        return [_drifted(positive, "drift_enum", changed, reply, draw)]
    raise RowError("no_enum", "the request names no option that could be withdrawn")


def _peers(name: set[str], value: str, draw: Draw) -> list[str]:
    """A few other values from the well-known set that this one belongs to."""
    peers = next((known for about, known in _KNOWN_SETS if about & name and value in known), ())
    others = [peer for peer in peers if peer != value]
    return draw.rng.sample(others, min(3, len(others)))


def _is_named(value: str, text: str) -> bool:
    return is_said(_LANGUAGES.get(value, value), text)


def rename(record: Record, draw: Draw) -> list[Record]:
    positive = positive_of(record)
    call, tool, arguments = positive.only_call()
    for old in draw.rng.sample(list(arguments), len(arguments)):
        new = _renamed(old)
        if not new or new in tool.properties or not tool.properties.get(old, {}).get("description"):
            continue
        if _is_spelled_out(old, f"{tool.description} {list(tool.properties.values())}"):
            continue
        changed = _with(
            tool,
            {new if key == old else key: spec for key, spec in tool.properties.items()},
            [new if key == old else key for key in tool.required],
        )
        current = {new if key == old else key: value for key, value in arguments.items()}
        reply = Message("assistant", None, (replace(call, arguments=current, accepts=None),))
        return [_drifted(positive, "drift_rename", changed, reply, draw)]
    raise RowError("no_other_name", "no described parameter has a natural second name")


def _renamed(name: str) -> str | None:
    parts = list(name_words(name))
    at = next((i for i in reversed(range(len(parts))) if parts[i] in _SYNONYMS), None)
    if at is None or len(parts) > 2 or parts[0] in ("is", "id"):
        return None
    if len(parts) == 2 and parts[at] not in ("id", "start", "end", "url", "type", "number"):
        return None
    parts[at : at + 1] = _SYNONYMS[parts[at]].split("_")
    if name.islower():
        return "_".join(parts)
    return parts[0] + "".join(part.capitalize() for part in parts[1:])


def _is_spelled_out(name: str, text: str) -> bool:
    return f"`{name}`" in text or (len(name_words(name)) > 1 and name in text)


def _with(tool: Tool, properties: dict[str, Json], required: list[str] | tuple[str, ...]) -> Tool:
    needs = {"required": list(required)} if required else {}
    return replace(tool, parameters={**tool.parameters, "properties": properties, **needs})


def _drifted(positive: Positive, kind: str, changed: Tool, reply: Message, draw: Draw) -> Record:
    if not reply.tool_calls and any(map(need_of(positive).might_be_met_by, positive.distractors)):
        raise RowError("another_tool_fits", "an unchanged tool might do, with no need to ask")
    stale = replace(positive.answer, weight=0)
    rng = draw.rng

    def failed(wordings: tuple[str, ...]) -> list[Message]:
        content = json.dumps({"error": rng.choice(wordings)})
        return [
            Message("tool", content, tool_call_id=c.id, is_error=True) for c in stale.tool_calls
        ]

    if rng.random() < 0.55:
        history = [stale, *failed(dialogue.CHANGED_TOOL)]
    else:
        told = Message("assistant", rng.choice(dialogue.REPORTS_OUTAGE), no_call="answer", weight=0)
        history = [
            stale,
            *failed(dialogue.OUTAGES),
            told,
            Message("user", rng.choice(dialogue.TRY_AGAIN)),
        ]
    return derived(
        positive.record,
        kind,
        tools=tuple(changed if tool.name == changed.name else tool for tool in positive.tools),
        messages=numbered(positive.asking(positive.request, *history, reply)),
    )
