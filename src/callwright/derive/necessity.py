"""Whether a request needs its tool at all."""

import re

from callwright.derive.cues import Cues
from callwright.derive.descriptions import verb_and_rest
from callwright.derive.english import wordset
from callwright.record import Tool

_THINKING = wordset("""
    analyse analyze assess calculate categorize check classify compare compute conduct convert
    count decode design detect determine encode estimate evaluate extract filter find flatten format
    generate identify merge normalize optimize organize parse perform plan predict prepare project
    recommend remove replace return reverse rotate shuffle simulate solve sort split suggest
    summarise summarize tokenize transform translate validate verify write
""")
_LOOKING_UP = wordset("access browse fetch get list look obtain query retrieve search show view")
_PUZZLE = re.compile(r"\b(?:if|list|array|string|sentence|word|number|integer|interval|valid)")
_NAME = re.compile(r"[A-Z](?<=[a-z] .)[A-Za-z]+")
_ARITHMETIC = Cues(
    "binary|integers?|matri(?:x|ces)|vectors|two numbers|dictionaries", keep_case=True
)
_ASKS_OPINION = Cues(r"recommend\w*|pros and cons|facts?|tips|ideas|advice|meaning", keep_case=True)
_REFERENCE_BOOK = Cues(
    "time ?zones?|zip codes?|cities|countries|capitals?|breeds?|species|coordinates of|"
    "histogram|funny|synonyms?|riddles?|jokes?|quotes? (?:about|from|by)"
)
_IDENTIFIER = re.compile(r"\bIP\b|\d\.\d{3}|https?:")
_GENERAL = re.compile(r"\b(?:info(?:rmation)?|about|cities|countries)\b")
_PARTICULAR = re.compile(
    r"\d{6}|[A-Za-z]-?\d{3}|\d{4}-\d\d|\w[_@]\w|\.com\b|\b(?:IDs?|today|tomorrow|tonight|now|"
    r"recent|upcoming|trending|prices?|page|news|weather|forecast|reviews?|stocks?|next|last|"
    r"near|showing|standings|statistics|listings?|20[2-9]\d|my (?:order|card|bill|cart))\b"
)
_OUTSIDE_WORLD = Cues(
    r"database|live|current|latest|real ?time|nearest|nearby|availab\w+|status|urls?|websites?|"
    "files?|images?|audio|speech|videos?|qr|pdf|accounts?|balance|in stock|flights?|hotels?"
)


def needs_a_tool(tool: Tool, request: str) -> bool:
    """Whether the request is for an action, or for data that a model cannot know.

    Refusing sums, wordplay or general knowledge would teach helplessness.
    """
    verb, _ = verb_and_rest(tool.description)
    if verb in ("calculate", "compute", "simulate", "recommend", "suggest"):
        return False
    is_look_up = verb in ("find", "check") and not _PUZZLE.search(tool.description)
    thinks = verb in _THINKING and not is_look_up
    if thinks and not _OUTSIDE_WORLD.are_in(tool.description):
        return False
    if _ARITHMETIC.are_in(tool.description) or _ASKS_OPINION.are_in(request):
        return False
    if _REFERENCE_BOOK.are_in(request) and not _IDENTIFIER.search(request):
        return False
    if thinks or (verb not in _LOOKING_UP and not is_look_up):
        return True
    if _OUTSIDE_WORLD.are_in(request) or _PARTICULAR.search(request):
        return True
    names = set(_NAME.findall(tool.description)) - {"API", "ID"}
    return any(name in request for name in names) and not _GENERAL.search(request)
