"""Whether a request needs its tool at all."""

import re

from callwright.derive.cues import Cues
from callwright.derive.descriptions import verb_and_rest
from callwright.derive.english import name_words, spoken, wordset
from callwright.derive.positive import Positive, arguments_of, once
from callwright.derive.values import is_found, written
from callwright.record import Tool
from callwright.text.automaton import finder

_THINKING = wordset("""
    analyse analyze assess calculate categorize check classify compare compute conduct convert
    count decode design detect determine encode estimate evaluate extract filter find flatten format
    generate identify merge normalize optimize organize parse perform plan predict prepare project
    recommend remove replace return reverse rotate shuffle simulate solve sort split suggest
    summarise summarize tokenize transform translate validate verify write
""")
_LOOKING_UP = wordset("""
    access browse discover fetch get inspect list locate look obtain query retrieve search show view
""")
_is_a_puzzle = finder(r"\b(?:if|list|array|string|sentence|word|number|integer|interval|valid)")
_NAME = re.compile(r"[A-Z](?<=[a-z] .)[A-Za-z]+")
_ARITHMETIC = Cues(
    "binary|integers?|matri(?:x|ces)|vectors|two numbers|dictionaries", keep_case=True
)
_ASKS_OPINION = Cues(
    r"recommend\w*|pros and cons|facts?|tips|ideas|advice|meaning|trends in", keep_case=True
)
_REFERENCE_BOOK = Cues(
    "time ?zones?|zip codes?|cities|countries|capitals?|breeds?|species|coordinates of|"
    "histogram|funny|synonyms?|riddles?|jokes?|quotes? (?:about|from|by)"
)
_has_an_identifier = finder(r"\bIP\b|\d\.\d{3}|https?:")
_is_general = finder(r"\b(?:info(?:rmation)?|about|cities|countries)\b")
_is_particular = finder(
    r"\d{6}|[A-Za-z]-?\d{3}|\d{4}-\d\d|\w[_@]\w|\.com\b|\b(?:IDs?|today|tomorrow|tonight|now|"
    r"recent|upcoming|trending|prices?|page|news|weather|forecast|reviews?|stocks?|next|last|"
    r"near|showing|standings|statistics|listings?|20[2-9]\d|my (?:order|card|bill|cart))\b"
)
_OUTSIDE_WORLD = Cues(
    r"database|live|current|latest|real ?time|nearest|nearby|availab\w+|status|urls?|websites?|"
    "files?|images?|audio|speech|videos?|qr|pdf|accounts?|balance|in stock|flights?|hotels?"
)
# Verbs whose work may be done in the reply itself, and what a reply can hold.
_WEIGHING = wordset("forecast manage measure monitor rate read scan select track train")
_MAKING = wordset("build create draw establish make request")
_WRITING = Cues(
    "plans?|schedules?|strateg(?:y|ies)|statements?|itinerar(?:y|ies)|reports?|budgets?|stor(?:y|ies)|"
    "poems?|letters?|summar(?:y|ies)|outlines?|routines?|menus?|quiz|lessons?|designs?|models?|"
    "polic(?:y|ies)|campaigns?|content|invoices?|passwords?|programs?|characters?|lists?"
)
_MEDIA = Cues("qr|barcodes?|images?|audio|speech|videos?|pdf|screenshots?")
# What a model has read, or can make up as well as a tool can.
_LEARNED = Cues(
    "examples?|fake|definitions?|dictionary|guidelines?|genres?|airports?|"
    "cities|list of (?:all )?(?:states|countries|languages)|(?:vehicle|car) (?:models|makes)|"
    "celestial|planets?|holidays?|customer service|diagnosis|symptoms|dosage|nutrition(?:al)? "
    "(?:info|facts|value)\\w*|calories|verses?|bible|quran|lyrics|human readable|tips|advice|"
    "pokemon|superhero\\w*|translat\\w+|research|literature|time ?zones?|population|"
    "fruits?|vegetables?|plants|animals"
)
# The same, unless it is asked for by an id.
_LEARNED_BY_NAME = Cues("random|recipes?|amenities|standings|races|drivers")
# What changes too often, or is recorded too finely, for a model to know it.
_CHANGING = Cues(
    r"live|latest|recent|current|real ?time|today|upcoming|trending|daily|weekly|hourly|prices?|"
    r"pricing|(?:exchange|interest) rates?|stocks?|tickers?|crypto\w*|forex|candle\w*|earnings|"
    r"dividends?|balance|news|headlines|articles|weather|forecasts?|traffic|air quality|odds|"
    r"scores|fixtures|schedules?|availability|status|listings?|for (?:sale|rent)|reviews|posts|"
    r"tweets|followers|flights?|hotels?|restaurants?|near(?:by|est)|inventory|orders?|payments|"
    r"transactions|messages|logs|whois|dns|jobs|showtimes|draw results?|charts?|sensors?|"
    r"lottery|racing results|tickets?|emails|usage|offers|deals|crime|income statements?"
)
_NOW = Cues(
    r"live|latest|(?:most )?recent|current|right now|real time|today|tonight|tomorrow|yesterday|"
    r"(?<!my )(?<!an )(?<!our )upcoming|trending|"
    r"(?:this|next|last|past) (?:\d+ )?(?:hour|day|week|weekend|month)s?|"
    r"near me|nearby|page (?:numbers )?\d+|(?:first|second|third) page|currently|"
    r"(?:my|our) (?:\w+ ){0,2}(?:account|calendar|inbox|cart|file|message|system)s?"
)
_ASKS_HOW = Cues("(?:how|what) (?:can|do|should|would) (?:i|we)|how to")
_HANDLES = wordset("id ids pk uid uuid asin isin upc sku phone plate")
_NAMED_HANDLES = wordset("username handle shortcode symbol ticker")
_YEAR = re.compile(r"(?:19|20)\d\d")
_OPAQUE = re.compile(r"[\d_]|[a-z][A-Z]")
_is_an_address = finder(
    r"://|^www\.|^[\w.@-]*[A-Za-z]\.[a-z]{2,4}$|^/\w+/|^0x\w+$|"
    r"^(?!10\.|127\.|172\.|192\.168\.)\d+(?:\.\d+){3}$"
)
# A public catalogue's number, or a private address: a model knows what there is to say of these.
_has_a_known_id = finder(r"\b(?:tt|nm)\d{7}|\bISBN\b|IP (?:address )?(?:192\.168|10)\.")


def looks_up(tool: Tool) -> bool:
    """Whether the tool only fetches data."""
    verb, _ = verb_and_rest(tool.description or spoken(tool.name))
    return verb in _LOOKING_UP or (verb in ("find", "check") and not _is_a_puzzle(tool.description))


def acts(tool: Tool) -> bool:
    """Whether the tool changes something in the world."""
    verb, rest = verb_and_rest(tool.description)
    if verb is None or verb in _THINKING or verb in _LOOKING_UP or verb in _WEIGHING:
        return False
    return verb not in _MAKING or not _WRITING.are_in(" ".join(rest.split(maxsplit=6)[:6]))


@once
def is_beyond_a_model(positive: Positive) -> bool:
    """Whether each part of the request shows that it takes a tool, as a refusal must.

    The signs are an action in the world, an id or address to look up, and data that changes.
    """
    request = positive.request
    for tool in positive.needed:
        if not _shows_need(tool, positive):
            return False
    return not (
        _ASKS_OPINION.are_in(request) or _ASKS_HOW.are_in(request) or _has_a_known_id(request)
    )


def _shows_need(tool: Tool, positive: Positive) -> bool:
    request = positive.request
    if acts(tool):
        return needs_a_tool(tool, request)
    is_learned, is_learned_by_name, is_changing = _nature(tool.name, tool.description)
    if is_learned:
        return False
    if looks_up(tool) and _has_a_handle(tool, positive):
        return True
    if is_learned_by_name or not needs_a_tool(tool, request):
        return False
    if verb_and_rest(tool.description)[0] and not looks_up(tool):
        return _MEDIA.are_in(tool.description) or _has_a_handle(tool, positive)
    # Where several things are asked, a word such as "today" may belong to another of them.
    is_about_now = len(positive.needed) == 1 and _NOW.are_in(request)
    return is_changing or is_about_now or _has_a_handle(tool, positive)


def _nature(name: str, description: str) -> tuple[bool, bool, bool]:
    """Whether what a tool gives is general knowledge, is so but for ids, and keeps changing."""
    text = f"{spoken(name)} {' '.join(description.split(maxsplit=12)[:12])}"
    is_learned = _LEARNED.are_in(text) or _ARITHMETIC.are_in(text)
    return is_learned, _LEARNED_BY_NAME.are_in(text), _CHANGING.are_in(text)


def _has_a_handle(tool: Tool, positive: Positive) -> bool:
    """Whether the user gave this tool an id, an account's name or an address."""
    for call in positive.calls:
        for name, given in arguments_of(call).items() if call.name == tool.name else ():
            for item in given if isinstance(given, list) else (given,):
                value = not isinstance(item, list) and written(item)
                if value and _is_a_handle(name, value) and is_found(value, positive.request):
                    return True
    return False


def _is_a_handle(name: str, value: str) -> bool:
    last = name_words(name)[-1:]
    if not _NAMED_HANDLES.isdisjoint(last) or _is_an_address(value):
        return True
    is_id = not _HANDLES.isdisjoint(last) or name.endswith("id") or "tracking" in name
    return is_id and not _YEAR.fullmatch(value) and bool(_OPAQUE.search(value))  # "season_id": 2021


def needs_a_tool(tool: Tool, request: str) -> bool:
    """Whether the request is for an action, or for data that a model cannot know.

    Refusing sums, wordplay or general knowledge would teach helplessness.
    """
    verb, _ = verb_and_rest(tool.description)
    if verb in ("calculate", "compute", "simulate", "recommend", "suggest"):
        return False
    is_look_up = looks_up(tool)
    thinks = verb in _THINKING and not is_look_up
    if thinks and not _OUTSIDE_WORLD.are_in(tool.description):
        return False
    if _ARITHMETIC.are_in(tool.description) or _ASKS_OPINION.are_in(request):
        return False
    if _REFERENCE_BOOK.are_in(request) and not _has_an_identifier(request):
        return False
    if thinks or not is_look_up or not tool.description:
        return True
    if _OUTSIDE_WORLD.are_in(request) or _is_particular(request):
        return True
    names = set(_NAME.findall(tool.description)) - {"API", "ID"}
    return any(name in request for name in names) and not _is_general(request)
