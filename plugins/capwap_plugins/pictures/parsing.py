"""From a caption to spaCy's parse of each sentence, with the place of every token."""

import functools
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from more_itertools import sliced

from capwap_plugins.pictures import lexicon
from capwap_plugins.pictures.sentences import sentence_spans
from capwap_plugins.pictures.things import Token, children, is_noun

LONGEST_SENTENCE = 120  # in tokens. A model that loops writes no full stop.
LONGEST_WORD = 40

_TOKEN = re.compile(
    r"""(?ix) can(?=not\b) | \b\w{1,8}(?=n['\u2019]t\b) | n['\u2019]t\b | ['\u2019]s\b
    | [^\W_]+ (?: (?:-|(?<=\d)[.,:](?=\d)) [^\W_]+ )* | [,;:()&]"""
)
_OPENERS = ("a", "an", "the", "there", "this", "in", "it", "on")  # any other capital would make a proper noun
_NOUN_ROLES = ("attr", "dobj", "nsubj", "nsubjpass", "pobj")

Places = list[re.Match[str]]


@functools.cache
def _pipeline(model: Path) -> Any:
    import spacy

    return spacy.load(model, exclude=["ner", "senter"])


def parse(text: str, model: Path) -> Iterator[tuple[Any, Places]]:
    nlp = _pipeline(model)
    spans = sentence_spans(text)
    sentences = [part for span in spans for part in sliced(list(_TOKEN.finditer(text, *span)), LONGEST_SENTENCE)]
    for places, parsed in zip(sentences, nlp.pipe(_unparsed(each, nlp) for each in sentences), strict=True):
        for word in parsed:
            _mend(word)
        yield parsed, places


def _unparsed(places: Places, nlp: Any) -> Any:
    """In one way of writing, so that no system is ranked on its capitals, its Markdown or its last full stop."""
    from spacy.tokens import Doc

    first, *rest = (each[0][:LONGEST_WORD].lower().replace("\u2019", "'") for each in places)
    words = [first.title() if first in _OPENERS else first, *rest, "."]
    return Doc(nlp.vocab, words, sent_starts=[True] + [False] * len(places))


def _mend(word: Token) -> None:
    """The parser takes some nouns of captions for other words, which would leave their things unjudged."""
    if word.lower_ in lexicon.NOUNS and not is_noun(word):
        word.pos_, word.tag_ = "NOUN", "NN"
        word.dep_ = "dep" if word.dep_ == "amod" and word.nbor().tag_[:2] == "VB" else word.dep_
    around = [each.lower_ for each in word.doc[max(word.i - 1, 0) : word.i + 3] if each != word]
    if word.tag_ == "JJ" and around[1:2] == ["and"] and {*around[::2]} <= {"a", "an"} and not _is_quality(word):
        # "a croissant and a cup"
        word.pos_, word.tag_, word.dep_ = "NOUN", "NN", "dep" if word.dep_ == "amod" else word.dep_
    if not word.tag_.startswith(("JJ", "VB")) or _is_vague(word):
        return
    has_article = any(each.lower_ in ("a", "an") or each.like_num for each in word.lefts)
    is_listed = word.dep_ == "conj" and is_noun(word.head) and word.tag_ == "JJ" and word.lower_ not in lexicon.COLOURS
    is_nominal = word.dep_ in _NOUN_ROLES or (word.dep_ == "ROOT" and has_article)
    before = [each for each in children(word, "compound", "amod") if each.i == word.i - 1]
    if is_nominal and before and (word.tag_ == "VBG" or word.lower_ in lexicon.DIRECTIONS) and not _is_vague(before[0]):
        _put_under(word, before[0])  # "a giraffe standing" is no kind of standing
    elif (is_listed and not word.n_lefts) or (
        is_nominal and (word.n_lefts or word.tag_ == "JJ") and word.tag_ != "VBG"
    ):
        word.pos_, word.tag_ = "NOUN", "NNS" if word.tag_ == "VBZ" else "NN"


def _is_vague(word: Token) -> bool:
    return word.lower_ in lexicon.OPINIONS or word.lower_ in lexicon.EMPTY_ADJECTIVES or word.lemma_ == "be"


def _is_quality(word: Token) -> bool:
    return _is_vague(word) or word.lower_ in lexicon.COLOURS or word.lower_ in ("big", "large", "small", "young", "old")


def _put_under(word: Token, noun: Token) -> None:
    lefts, head, role = [each for each in word.lefts if each != noun], word.head, word.dep_
    noun.head, noun.dep_ = noun if head == word else head, role
    word.head, word.dep_ = noun, "acl"
    for each in lefts:
        each.head = noun
    if not is_noun(noun):
        noun.pos_, noun.tag_ = "NOUN", "NN"
