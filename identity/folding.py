"""The form in which text is searched, so that both databases ignore case and accents alike."""

import re
import unicodedata

# The accents of Latin, Greek and Cyrillic. In other scripts a mark makes another letter.
_ACCENTS = re.compile("[\u0300-\u036f]")
_PLAIN = {"ø": "o", "ł": "l", "đ": "d", "\u0131": "i", "æ": "ae", "œ": "oe", "\0": " "}
_APOSTROPHES = dict.fromkeys("\u2018\u2019\u201b\u02bc\u00b4\u2032", "'")
# Other threads wait for each call, so a long text is cut before characters that never join the one in front.
_PIECE = re.compile(".{1,32768}[^\0-\x7f\u4e00-\u9fff]*", re.DOTALL)


def fold(text: str) -> str:
    """SQLite knows the case of ASCII letters only, and PostgreSQL's answer depends on its locale."""
    return _fold(text) if text.isascii() else "".join(_fold(piece[0]) for piece in _PIECE.finditer(text))


def _fold(text: str) -> str:
    if text.isascii():
        return text.lower().replace("\0", " ")
    apart = unicodedata.normalize("NFKD", _replaced(text, _APOSTROPHES)).casefold()
    return unicodedata.normalize("NFC", _replaced(_ACCENTS.sub("", apart), _PLAIN))


def _replaced(text: str, table: dict[str, str]) -> str:
    for old, new in table.items():  # many times quicker than `translate`
        text = text.replace(old, new)
    return text
