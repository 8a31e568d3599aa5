"""Words in any script, by Unicode's categories. The names are those of sacrebleu's nearest tokenizers."""

import functools
import re
import unicodedata

# Scripts that put no space between words. Korean does.
_UNSPACED = re.compile(
    "[\u0e00-\u0fff"  # Thai, Lao, Tibetan
    "\u1000-\u109f\u1780-\u17ff\u1950-\u19df\u1a20-\u1aaf"  # Burmese, Khmer, the Tai scripts
    "\u3005-\u3007\u3040-\u312f\u31a0-\u31ff"  # kana, Bopomofo
    "\u3400-\u9fff\ua000-\ua4cf\uf900-\ufaff\U00020000-\U0003ffff]"  # Han, Yi
)
# These patterns match a text's outline: w is a letter, u a letter of those scripts, d a digit and m a mark.
_WORD = "[{0}d](?:[{0}dm]|-(?=[{0}d])|(?<=d)[.](?=d))*"
_TOKENS = {"intl": re.compile(_WORD.format("wu")), "zh": re.compile("um*|" + _WORD.format("w"))}
# Joiners and variation selectors change only how a word is drawn.
_RESPELT = {**dict.fromkeys([0x200C, 0x200D, *range(0xFE00, 0xFE10)]), 0x2010: "-"}
_FULL_WIDTH_STOPS = re.compile("[\uff0c\uff1a]")  # unlike "3,000" and "3:30", these part two numbers


def split_words(text: str, tokenizer: str) -> list[str]:
    """Lower-cased words and numbers. With "zh", each character of a script without spaces is one, with its marks."""
    text = unicodedata.normalize("NFKC", _without_symbols(text)).translate(_RESPELT).lower()
    return [text[each.start() : each.end()] for each in _TOKENS[tokenizer].finditer("".join(map(_kind, text)))]


def _without_symbols(text: str) -> str:
    """Before NFKC, which would spell some of them as letters, such as the trade mark sign."""
    spaced = _FULL_WIDTH_STOPS.sub(" ", text)
    return "".join([" " if unicodedata.category(each) == "So" else each for each in spaced])


@functools.lru_cache(maxsize=2**16)
def _kind(character: str) -> str:
    category = unicodedata.category(character)
    if category == "Nd":
        return "d"
    if category[0] in "LN":
        return "u" if _UNSPACED.match(character) else "w"
    return "m" if category[0] == "M" else {"-": "-", ".": ".", ",": ".", ":": "."}.get(character, " ")
