"""Why rows were rejected, in words. Each keeps its code, by which a rejects file is searched."""

from collections.abc import Mapping

from callwright.auditing.rules import RULES

# An audit rule's words are its summary. Every reject has a message of its own besides.
_WORDS = {
    "bad_call": "a call cannot be read",
    "bad_cell": "a Parquet value cannot be read",
    "bad_csv": "the CSV is not valid",
    "bad_file": "the file is damaged",
    "bad_json": "the JSON is not valid",
    "bad_layout": "a key is missing or holds the wrong thing",
    "bad_number": "a number is not one that JSON can hold",
    "bad_record": "the record is damaged",
    "bad_tools": "a tool cannot be read",
    "bad_unicode": "the text is not valid Unicode",
    "bad_yaml": "the YAML is not valid",
    "bench_fingerprint": "a bench has the same request",
    "bench_tool": "a bench holds one of the tools out",
    "contaminated": "the row matches a test row",
    "cut_off": "the text stops early",
    "duplicate": "the request repeats another",
    "exact_copy": "the row repeats another",
    "failed_run": "the agent's run failed",
    "gold_clash": "the row's gold is at odds with the rest of it",
    "near_copy": "the row nearly repeats another",
    "no_answers": "the answers that belong beside the rows are missing or unreadable",
    "no_content": "the log does not hold the messages",
    "no_request": "the request is missing",
    "no_tools": "the row's tools are missing",
    "not_a_pair": "the row is no preference pair",
    "outside_catalogue": "the row does not hold with the catalogue's tools",
    "over_source_limit": "the source's weight or max_rows leaves no room",
    "semantic_copy": "the row means the same as another",
    "too_deep": "it nests too deeply",
    "too_long": "the row has too many tokens",
    "too_large": "it is too large",
    "unknown_format": "the row is in no known format",
    "unknown_role": "a message has an unknown role",
    "unknown_version": "the record is from a later release",
    "unread_call": "a call is where the reader cannot take it from",
    "unread_mask": "a loss mark cannot be read",
    "unread_reply": "a reply is where the reader cannot take it from",
    "unread_request": "a request is where the reader cannot take it from",
    "unread_result": "a result is where the reader cannot take it from",
    "unread_tools": "tools are where the reader cannot take them from",
    "unsupported_content": "the row holds an image, a file or a hosted tool's step",
    "unsupported_layout": "the row's layout is not supported",
}


def because(reason: str) -> str:
    """``because the JSON is not valid (bad_json)``, or ``as CODE`` if there are no words for it."""
    summaries = (rule.summary for rule in RULES.values() if rule.name == reason)
    if not (said := _WORDS.get(reason) or next(summaries, "").rstrip(".")):
        return f"as {reason}"
    if not said[1:2].isupper():  # an acronym keeps its capital
        said = said[0].lower() + said[1:]
    return f"because {said} ({reason})"


def causes(reasons: Mapping[str, int]) -> list[str]:
    """``1,204 because the text stops early (cut_off)``, for each reason."""
    return [f"{count:,} {because(reason)}" for reason, count in reasons.items()]


def why_none_is_left(reasons: Mapping[str, int]) -> str:
    """The clause that follows "No row is left"."""
    return f"rows were rejected, {'; '.join(causes(reasons))}" if reasons else "the input is empty"
