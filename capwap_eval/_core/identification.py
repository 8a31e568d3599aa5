"""Whether one text is in another language than English.

py3langid decides, but only of a text that is built like a foreign sentence. On its own it is surer that "pizza pasta
risotto" is Italian than that "Ein Hund rennt" is German, and it takes a second to load.
"""

import re

from capwap_eval._tokenizer.international import split_words

CHARACTERS_READ = 400
ENGLISH_SHARE = 0.1
"""A text with this share of plainly English words is English, whatever else it holds."""
LEAD, WIDE_LEAD = 10.0, 30.0
"""By how many nats another language must beat English: in a text with its grammar, and with only a trace of it."""


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


# These lists are model-written. The first leaves out what other languages use as often: "a", "in", "man", "to".
_ENGLISH = _words(
    """the of with and on at is are its it his her their this that there these some two three four from into onto near
    next under behind beside while has have who which each other out up down by very many says saying reads reading
    sign written named called labeled labelled people woman women boy girl child sitting standing holding wearing
    walking playing riding looking eating white black blue green yellow brown large small street food picture
    toy cast"""
)
# Articles and numbers, with which a caption begins and a name seldom does.
_OPENERS = _words(
    """ein eine einer einem einen zwei drei vier mehrere der die das un une deux trois quatre plusieurs des una uno unos
    unas dos tres varios varias um uma dois duas três tre een twee drie ett två dva dvě tři dwa dwie dwóch doi două egy
    két bir iki kaksi seorang seekor sebuah dua isang một hai"""
)
_GRAMMAR = _OPENERS | _words(
    """und mit auf im am vom zum zur dem den ist sind vor neben über unter durch bei beim von aus sich nach zu für
    le la les du de et est sont sur dans avec au aux en sous devant pour qui sa ses
    el los las del al con y por para sobre está están que su se junto o os da na nas em com e ao
    il lo gli di sul sulla nel nella della che è het op met naar zijn voor och på med og av af är er som
    v ve s z ze k je jsou u po při před w i przez się pod przy za și cu pe în az és ja ile içinde üzerinde
    yang dan dengan sedang ang ng mga kwenye katika ya wa đang trên và"""
)
_QUOTED = re.compile(
    r"""["“„«»「『(][^"“”„«»「」『』()]*(?:["“”«»」』)]|\Z)"""
    r"""|(?<!\w)['\u2018\u201a].*?['\u2018\u2019](?!\w)"""
)
_BETWEEN_CLAUSES = re.compile(r"[,;:/|&]|[.!?] | - ")
_WORD = re.compile(r"[^\W\d_]+")
_POSSESSIVE = re.compile(r"['\u2019]s\b", re.IGNORECASE)
_NAME = re.compile(r"\b([A-Z]\w+)(?: (?:d[aeiou]s?|del|della|l[aeo]s?|el|y))+(?= [A-Z])")  # "Plaza de la" in a name
_LATIN = re.compile("[a-z\xc0-\u024f\u1e00-\u1eff]")
_NOT_IN_LOANWORDS = re.compile("[^a-zàâçèéêîïñôû]")


def own_words(text: str) -> str:
    """The start of the text, less what it quotes; or "" if that is plainly English."""
    text = text[:CHARACTERS_READ]
    if text.isascii() and _is_plainly_english(text.lower().split()):
        return ""
    text = unquoted if _WORD.search(unquoted := _QUOTED.sub(" ", text)) else text
    return "" if _is_plainly_english(_WORD.findall(text.lower())) else text.strip()


def _is_plainly_english(words: list[str]) -> bool:
    return sum(map(_ENGLISH.__contains__, words)) >= ENGLISH_SHARE * len(words)


def is_in_another_script(text: str) -> bool:
    words = [] if text.isascii() else [word for word in split_words(text, "zh") if word[0].isalpha()]
    if sum(map(len, words)) < 2:  # a letter alone may be a symbol or a face
        return False
    return len(words) > 3 * sum(bool(_LATIN.match(word)) for word in words)


def lead_needed(text: str) -> float | None:
    """How clearly a text from `own_words` must be identified to count as foreign. None where it never does."""
    if is_in_another_script(text):
        return 0.0
    return min(filter(None, map(_lead_for_clause, _BETWEEN_CLAUSES.split(text))), default=None)


def _lead_for_clause(clause: str) -> float | None:
    """Names have capitals, and dishes such as "chili con carne" have one word of grammar at most."""
    clause = _NAME.sub(r"\1", _POSSESSIVE.sub("", clause))
    words = _WORD.findall(clause.lower() if clause.isupper() else clause)
    distinct, small = set(map(str.lower, words)), set(filter(str.islower, words))
    if len(distinct) < 3 or not small:
        return None
    first, grammar = words[0].lower(), len(distinct & _GRAMMAR)
    if first in _OPENERS or (first in _GRAMMAR and words[0].istitle() and words[1].islower()):
        return LEAD
    if grammar >= 3 and len(distinct) >= grammar + 2:
        return LEAD
    is_spelt_so = any(map(_NOT_IN_LOANWORDS.search, small))
    has_trace = (grammar or is_spelt_so) if len(distinct) >= 4 else (grammar and is_spelt_so)
    return WIDE_LEAD if has_trace and small - _GRAMMAR else None


def is_foreign(text: str, lead: float) -> bool:
    if not lead:
        return True
    import py3langid

    # Without repeats, which would make a loop of one word certain of some language.
    scores = dict(py3langid.rank(f" {' '.join(dict.fromkeys(text.lower().split()))} "))
    return bool(max(scores.values()) - scores.get("en", float("inf")) >= lead)
