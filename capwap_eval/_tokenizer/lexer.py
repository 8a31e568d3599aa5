"""Cut text into Treebank tokens. At each place the rule that matches most wins, and the earlier one on a tie."""

import functools
import re
from collections.abc import Callable, Iterable, Iterator

from capwap_eval._tokenizer import lexicon
from capwap_eval._tokenizer.lexicon import APOSTROPHE, HYPHEN, LETTER, MARK, OPENING_QUOTE, OTHER_QUOTE, SYMBOL, outline

LONGEST_TOKEN = 300  # no rule looks further ahead, which keeps the time linear in the text

_SPELLINGS = {
    **dict(zip("()[]{}", ("-lrb-", "-rrb-", "-lsb-", "-rsb-", "-lcb-", "-rcb-"), strict=True)),
    **dict(zip("¼½¾⅓⅔", ("1/4", "1/2", "3/4", "1/3", "2/3"), strict=True)),
    **{"¢": "cents", "£": "#", "¤": "$", "\u20a0": "$", "€": "$", "&lt;": "<", "&gt;": ">"},
}
_IN_TOKEN = str.maketrans({" ": "\xa0", "(": "-lrb-", ")": "-rrb-"})
_STRAIGHT_QUOTES = str.maketrans(
    {
        **dict.fromkeys("\u2018\u201b\u2039", "`"),
        **dict.fromkeys("\u2019\u203a", "'"),
        **dict.fromkeys("“«", "``"),
        **dict.fromkeys("”»", "''"),
    }
)
_PLAIN_WORD = re.compile(r"([A-Za-z]+) ")

Spelling = Callable[[str], str]  # how a token is written; "" drops it


def lex(text: str) -> Iterator[str]:
    """The lower-cased tokens of one line with single spaces, less the punctuation that caption metrics drop."""
    # In a file, the Java tokenizer sees the next caption too. Most captions start with "A".
    padded, position = outline(f"{text} A "), 0
    while position < len(text):
        if text[position] == " ":
            position += 1
        elif (plain := _PLAIN_WORD.match(padded, position)) and plain[1].lower() not in lexicon.FUSED_WORDS:
            yield plain[1].lower()
            position = plain.end()
        else:
            end, spell = _longest(padded, position)
            if token := spell(text[position:end]):
                yield token.lower()
            position = end


def _longest(text: str, position: int) -> tuple[int, Spelling]:
    best: tuple[int, Spelling] = position + 1, _dropped  # a character that no rule knows
    reach = position
    for pattern, spell in _rules():
        match = pattern.match(text, position, position + LONGEST_TOKEN)
        if match and match.end() > reach:
            best, reach = (match.end(1), spell), match.end()
    return best


def _any_of(words: Iterable[str]) -> str:
    return f"(?i:{'|'.join(map(re.escape, sorted(words, key=lambda word: (-len(word), word))))})"


def _dropped(token: str) -> str:
    return ""


def _respelt(token: str) -> str:
    return _SPELLINGS.get(token.lower(), token)


def _joined(token: str) -> str:
    return token.translate(_IN_TOKEN)


def _straightened(token: str) -> str:
    straight = token.translate(_STRAIGHT_QUOTES)
    return "" if straight in ("`", "``", "'", "''") else straight


@functools.cache
def _rules() -> list[tuple[re.Pattern[str], Spelling]]:
    """In each pattern the first group is the token, and the rest is context that counts towards its length."""
    letter, alnum = f"[A-Za-z{LETTER}]", f"[A-Za-z0-9{LETTER}]"
    stem = f"[A-Za-z{LETTER}{MARK}][A-Za-z0-9{LETTER}{MARK}]*"
    word = rf"{stem}(?:[.!?]{stem})*"
    apostrophe, any_apostrophe = f"['{APOSTROPHE}]", f"['`{APOSTROPHE}{OPENING_QUOTE}]"
    clitic, negation = f"{apostrophe}(?i:[msd]|re|ve|ll)", f"[nN]{any_apostrophe}[tT]"
    piece = f"(?:[dDoOlL]{any_apostrophe}{alnum})?{alnum}+"
    compound = rf"{piece}(?:[-_{HYPHEN}]{piece})*"
    initials = r"[A-Za-z](?:\.[A-Za-z])+"
    hyphenated = rf"[A-Za-z0-9][A-Za-z0-9.,]*(?:-(?:{initials}\.|[A-Za-z0-9]+))+"
    company = r"[A-Z]+(?:(?:&amp;|[+&])[A-Z]+)+"
    slashed = r"[A-Za-z0-9]+(?:-[A-Za-z]+){0,2}"
    name = r"[A-Za-z][A-Za-z0-9_:.-]*"
    tag = rf"""<(?:[!?][A-Za-z-][^>]*|{name}(?: {name}(?: ?= ?(?:'[^']*'|"[^"]*"))?)* ?/?|/{name}) ?>"""
    url_end = r"""[^ "<>|()]+[^ "<>|.!?(){},-]"""
    site = r"""www\.(?:[^ "<>|.!?(){},]+\.)+[a-zA-Z]{2,4}|(?:[^ "`'<>|.!?(){},-_$]+\.)+(?:com|net|org|edu)"""
    closing = f"(?:{_any_of(lexicon.CLOSING_ABBREVIATIONS)}|(?=[A-Z]){_any_of(lexicon.STATES)})"
    special = _any_of(lexicon.WORDS_WITH_APOSTROPHE).replace("'", apostrophe)
    fused = "|".join(f"{each[:3]}(?={each[3:]})" for each in lexicon.FUSED_WORDS)
    rules: list[tuple[str, Spelling]] = [
        (r"((?i:c\+\+|[cf]#))", str),
        (rf"(?={_any_of(lexicon.FUSED_WORDS)})((?i:{fused}))(?i:not|..)", str),
        (r"('[tT])(?i:is|was)", str),
        (f"({tag})", lambda token: token.replace(" ", "\xa0")),
        ("(&(?i:[mn]dash|md|nbsp|quot|apos);)", _dropped),
        ("(&amp;)", lambda _: "&"),
        (r"(&#\d+;|&lt;|&gt;)", _respelt),
        (f"({word}){clitic}", str),
        (f"([A-Za-z]*[A-MO-Za-mo-z]){negation}", str),
        (f"({word})", str),
        (f"({special})", str),
        (rf"({apostrophe}(?:[2-9]0[sS]|[nN](?= )|\d\d(?= ))|[lLdDjJ]{apostrophe}|{APOSTROPHE}[nN])", str),
        (f"([A-HJ-XZn]{any_apostrophe}{letter}{{2,}})", str),
        (f"({letter}+[aeiouyAEIOUY]{any_apostrophe}[aeiouA-Z]{letter}*)", str),
        (f"([yY]{apostrophe}){letter}", str),
        (f"((?i:https?)://{url_end})", str),
        (f"((?:{site})(?:/{url_end})?)", str),
        (r"""(<?[a-zA-Z0-9][^ "<>|(){}]*@(?:[^ "<>|(){}.]+\.)*[^ "<>|(){}.]+>?)""", str),
        (rf"(@[a-zA-Z_][a-zA-Z_0-9]*|#[A-Za-z{LETTER}{MARK}]+)", str),
        (f"({clitic}|{negation})[^A-Za-z]", _straightened),
        (f"((?={APOSTROPHE}){clitic}|[`{APOSTROPHE}{OPENING_QUOTE}{OTHER_QUOTE}]{{1,2}})", _straightened),
        (r"(\d{1,2}[-/]\d{1,2}[-/]\d{2,4})", str),
        (r"([-+]?(?:\d*(?:[.:,]\d+)+|\d+))", str),
        (r"((?:\d{1,4}[- ])?\d{1,4}/\d{1,4})", _joined),
        (r"((?i:-[lr][rsc]b-|pro-|anti-|s&p-500|s&ls))", str),
        (f"({slashed}(?:/{slashed}){{1,2}})", str),
        (r"([A-Z]*\$)", str),
        (rf"([A-Za-z])\. (?=[A-Z]){_any_of(lexicon.SENTENCE_STARTERS)} ", str),
        (rf"({closing}\.)..", str),
        (rf"((?:{initials}|{_any_of(lexicon.TITLES)}|[A-Za-z])\.)", str),
        (rf"({_any_of(lexicon.NUMBER_LABELS)}\.) ?\d", str),
        (rf"({alnum}+(?:\.{alnum}+)*\.{_any_of(lexicon.FILE_EXTENSIONS)})[ .?!,]", str),
        *((rf"({each}\.)[,;:]", str) for each in (word, compound, hyphenated, company)),
        (r"((?:\(\d{2,3}\) ?|\+{0,2}(?:\d{2,4}[- ])?\d{2,4}[- ])\d{3,4}[- ]?\d{3,5})", _joined),
        (r"([<>]?[:;=][-o*']?[()DPdpO\\{@|\[\]])[^A-Za-z0-9]", _joined),
        (r"([-^x=~<>']_[-^x=~<>'])", str),
        (r"(-{1,4}|\.{3,5}|[.?!,;:]|'')", _dropped),
        (r"(-{5,}|[?!]{2,}|@+|#+|_+|\*+|(?:\\\*){1,3}|<<|>>)", str),
        (f"({hyphenated})", str),
        (f"({compound})", str),
        (f"({company})", lambda token: token.replace("&amp;", "&")),
        (rf"([%&+<=>\\^|~/()\[\]{{}}{SYMBOL}])", _respelt),
    ]
    return [(re.compile(pattern, re.ASCII), spell) for pattern, spell in rules]
