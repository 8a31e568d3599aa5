"""One Latin-1 character stands in for each kind of non-ASCII one, so that the lexer's patterns compile quickly."""

import functools
import re
import unicodedata

LETTER, MARK, DIGIT, SYMBOL = "é", "\x88", "0", "§"
APOSTROPHE, OPENING_QUOTE, OTHER_QUOTE, HYPHEN, UNKNOWN = "\x92", "\x91", "\x93", "\xad", "\x00"

_NAMED = {
    "\u2019": APOSTROPHE,
    **dict.fromkeys("\u2018\u201b", OPENING_QUOTE),
    **dict.fromkeys("“”«»\u2039\u203a", OTHER_QUOTE),
    **dict.fromkeys("\u2010\u2011", HYPHEN),
}
# What Java's tokenizer keeps as a token of its own. It drops other symbols, and all past U+FFFF: most emoji.
_SYMBOLS = (
    r"[\xa1-\xa9\xac\xae-\xb4\xb6-\xb9\xbc-\xbf\xd7\xf7\u060c\u061b\u061f\u0964\u0965\u2016\u2017\u201a\u201e-\u2023"
    r"\u2030-\u2038\u203b\u203e-\u2042\u2044\u2070\u2074-\u207e\u2080-\u208e\u20a0\u20a4\u20ac\u2100-\u214f"
    r"\u2153-\u215e\u2190-\u2bff\u3001\u3002\u3012\u30fb\uff01-\uff0f\uff1a-\uff20\uff3b-\uff40\uff5b-\uff65"
    r"\uffe0\uffe1\uffe5\uffe6]"
)


def outline(text: str) -> str:
    """The text with its stand-ins, character for character."""
    return text if text.isascii() else "".join(map(_stand_in, text))


@functools.lru_cache(maxsize=2**16)
def _stand_in(character: str) -> str:
    if character.isascii():
        return character
    if character > "\uffff" or "\ufe00" <= character <= "\ufe0f":  # the latter choose how an emoji is drawn
        return UNKNOWN
    category = unicodedata.category(character)
    kind = {"L": LETTER, "M": MARK}.get(category[0]) or (DIGIT if category == "Nd" else _NAMED.get(character))
    return kind or (SYMBOL if re.match(_SYMBOLS, character) else UNKNOWN)
