import math
import threading

import pytest
from hypothesis import given
from hypothesis import strategies as st

from capwap_eval import Answer, InputError, PluginError, compare, score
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


class NthWord:
    def __init__(self, position, held=None):
        self.position, self.held, self.calls = position, held, 0

    def read(self, pairs):
        self.calls += 1
        return [Answer(caption.split()[self.position], 0.0) for _, caption in pairs]


class FirstWord:
    def read(self, pairs):
        return [Answer(caption.split()[0], 0.0) for _, caption in pairs]


def signed(reader):
    return score(CAPTIONS, QUESTIONS, metrics="qa_f1", reader=reader).signature["qa_f1"]["reader"]


@pytest.mark.parametrize("held", [None, threading.Lock(), bytes(2**21)], ids=["plain", "unpicklable", "large"])
def test_unsigned_readers_of_one_class_are_told_apart(held):
    one, other = NthWord(1, held), NthWord(2, held)
    assert signed(one) == signed(one) != signed(other)
    with pytest.raises(InputError, match="not comparable: the reader"):
        compare(*(score(CAPTIONS, QUESTIONS, reader=each) for each in (one, other)))


def test_an_unsigned_reader_is_known_by_what_it_holds():
    reader = NthWord(1)
    before = signed(reader)
    assert signed(NthWord(1)) == before
    reader.position = 2
    assert signed(reader) != before
    assert signed(FirstWord()) == {"model": f"{__name__}.FirstWord"}


def test_classes_that_one_function_makes_are_told_apart():
    def make(word):
        class Constant:
            def read(self, pairs):
                return [Answer(word, 0.0)] * len(pairs)

        return Constant

    red, box = make("red"), make("box")
    assert signed(red()) == signed(red()) != signed(box())
