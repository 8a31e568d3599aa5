import math

import pytest
from hypothesis import given
from hypothesis import strategies as st

from capwap_eval import Answer, PluginError, score
from capwap_eval._models.reader.cached import CachedReader
from capwap_eval.toolkit import sentence_form
from support import CAPTIONS, QUESTIONS, LastWordReader


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("a dog  runs", "A dog runs."),
        ("a dog , a cat ; two NASA pets .", "A dog, a cat; two NASA pets."),
        ("Look!", "Look!"),
        ('a sign says "stop."', 'A sign says "stop."'),
    ],
)
def test_sentence_form(text, expected):
    assert sentence_form(text, ".") == expected


@given(st.text('ab .,?"\n', min_size=1).filter(str.strip))
def test_sentence_form_changes_a_text_once(text):
    assert sentence_form(sentence_form(text, "?"), "?") == sentence_form(text, "?")


def test_each_distinct_pair_is_read_once_whatever_its_typography():
    inner = LastWordReader()
    reader = CachedReader(lambda: inner, None)
    answers = reader.read([("what is it", "a dog ."), ("What is it?", "a cat"), ("What is it ?", "A dog")])
    assert [answer.text for answer in answers] == ["dog", "cat", "dog"]
    assert reader.read([("What is it?", "A cat.")]) == [answers[1]]
    assert inner.calls == [[("What is it?", "A dog."), ("What is it?", "A cat.")]]


def test_the_cache_is_bounded_and_drops_the_least_recently_used():
    inner = LastWordReader()
    reader = CachedReader(lambda: inner, 2)
    for caption in "ABACAB":
        reader.read([("What?", caption)])
    assert [call[0][1] for call in inner.calls] == ["A.", "B.", "C.", "B."]
    assert [answer.text for answer in reader.read([("What?", caption) for caption in "VWXYZ"])] == list("VWXYZ")


@pytest.mark.parametrize(
    ("read", "message"),
    [
        (lambda pairs: [], "gave 0 answers to 3 pairs"),
        (lambda pairs: ["red"] * len(pairs), r"Give an Answer\(text, log_odds\)"),
        (lambda pairs: [Answer("red", math.nan)] * len(pairs), "never with NaN"),
        (lambda pairs: [Answer("red", 1 / ("cat" not in caption)) for _, caption in pairs], "image 2.*ZeroDivision"),
    ],
)
def test_a_faulty_reader_is_blamed(read, message):
    with pytest.raises(PluginError, match=message):
        score(CAPTIONS, QUESTIONS, reader=type("Mine", (), {"read": staticmethod(read)})())
