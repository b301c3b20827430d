"""Text as normalised words, in any script."""

import re
import unicodedata
from functools import cache, lru_cache
from itertools import chain

_ASCII = bytes(ord(chr(b).lower()) if b < 128 and chr(b).isalnum() else 32 for b in range(256))
_SEPARATORS = bytes(byte for byte in range(256) if _ASCII[byte] == 32)

# Thai and Lao, Myanmar, Khmer, kana, and Han with its extensions.
_UNSPACED = (
    "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3005-\u3007\u3040-\u30ff\u31f0-\u31ff"
    "\u3400-\u4dbf\u4e00-\u9fff\uf900-\ufaff\U00020000-\U000323af"
)
# Soft hyphens, joiners, direction marks and variation selectors only change how text is drawn.
_INVISIBLE = re.compile("[\u00ad\u200c-\u200f\u202a-\u202e\u2060\ufe00-\ufe0f\ufeff]")
_CAMEL_BOUNDARY = re.compile(r"(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])")


def words(text: str) -> list[str]:
    """The words and numbers of ``text``, case-folded and in Unicode's NFKC form.

    Punctuation and underscores only separate. Scripts written without spaces give a word per
    character. Combining marks stay on their letters, so vowel signs and accents count.
    """
    if text.isascii():
        return text.encode().translate(_ASCII).decode().split()
    return _word().findall(unicodedata.normalize("NFKC", _INVISIBLE.sub("", text)).casefold())


@lru_cache(maxsize=32_768)
def name_words(name: str) -> tuple[str, ...]:
    """``getUserID`` and ``get_user_id`` both give get, user, id.

    Benches store hashes of these words, so a name must always give the same ones.
    """
    return tuple(words(split_camel_case(name)))


def split_camel_case(text: str) -> str:
    """``getHTTPStatus`` gives ``get HTTP Status``."""
    return _CAMEL_BOUNDARY.sub(" ", text)


def spaced(text: str) -> str:
    """The words with a space between each two. That takes half the time of listing them."""
    if not text.isascii():
        return " ".join(words(text))
    data = text.encode().translate(_ASCII).replace(b"  ", b" ")
    while len(shorter := data.replace(b"  ", b" ")) < len(data):
        data = shorter
    return data.strip().decode()


def squeezed(text: str) -> str:
    """The words run together."""
    if not text.isascii():
        return "".join(words(text))
    return text.encode().translate(_ASCII, _SEPARATORS).decode()


@cache
def _word() -> re.Pattern[str]:
    # The re module has no class for combining marks, and \w leaves them out.
    planes = map(chr, chain(range(0x300, 0x3100), range(0xA600, 0xAC00), range(0xFB00, 0x11F60)))
    marks = "".join(c for c in planes if unicodedata.category(c)[0] == "M")
    letters = f"[^\\W_{_UNSPACED}]"
    return re.compile(f"{letters}+(?:[{marks}]+{letters}*)*|(?=\\w)[{_UNSPACED}][{marks}]*")
