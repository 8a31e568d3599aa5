import itertools
import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.agreement.ngram_agreement import tokenizer_agreement
from benchmarks.coco_captions import java_tokenized
from capwap_eval._tokenizer.lexer import lex
from capwap_eval.toolkit import number_tokens, tokenize

PIECES = [
    *"dog Cat a B I is can not st no Mr inc u s t re 1 25 100 3000 é The gon na n".split(),
    *" " * 14,
    *"..,,''\"-/:;!?()&$%#*_@=<>\u2019“—…½°£",
]


@pytest.mark.parametrize(
    ("text", "tokens"),
    [
        ("A dog runs on grass.", "a dog runs on grass"),
        ("A dog (brown) [sic] {x}", "a dog -lrb- brown -rrb- -lsb- sic -rsb- -lcb- x -rcb-"),
        (
            "The dog's bowl isn't full, and he cannot go; he's gonna.",
            "the dog 's bowl is n't full and he can not go he 's gon na",
        ),
        ("t-shirt and/or 3.5 10:30 St. U.S. dog.a <eos>", "t-shirt and/or 3.5 10:30 st. u.s. dog.a <eos>"),
        ("£5, €6 and ½ “pie” — 'ok'", "# 5 $ 6 and 1/2 pie ok"),
        ("plan B. The dog", "plan b the dog"),
        ("plan B. dog", "plan b. dog"),
        ("Café 公交 \U0001f68c bus", "café 公交 bus"),
        ("a dog\rruns\u2028home", "a dog runs home"),
    ],
)
def test_known_tokens(text, tokens):
    assert tokenize(text) == tokens.split(" ")


def test_a_mixed_fraction_is_one_token():
    assert tokenize("2 1/2 pies") == ["2\xa01/2", "pies"]


@pytest.mark.parametrize("text", ["", "  ", "...", "(!)", "\U0001f68c"])
def test_a_text_without_words_has_no_tokens(text):
    assert tokenize(text) == []


@pytest.mark.slow
def test_it_agrees_with_java_on_coco():
    counts = tokenizer_agreement("val")
    assert counts["captions"] > 200_000
    assert counts["differing"] <= counts["captions"] / 10_000


@pytest.mark.slow
def test_it_agrees_with_java_on_random_punctuation():
    chooser = random.Random(0)
    texts = [
        " ".join(f"go {''.join(chooser.choices(PIECES, k=chooser.randint(1, 7)))} go".split()) for _ in range(5000)
    ]
    assert [" ".join(tokenize(text)) for text in texts] == java_tokenized({0: texts})[0]


@given(st.lists(st.sampled_from(PIECES), max_size=12))
def test_the_short_cuts_give_what_the_lexer_gives(pieces):
    text = " ".join(f"go {''.join(pieces)}".split())
    assert tokenize(text) == list(lex(text))


@given(st.text())
def test_any_text_gives_lower_case_tokens_without_spaces(text):
    assert all(token and " " not in token and token == token.lower() for token in tokenize(text))


CHUNKS = [*"A a. I, dog Dog. dog, cannot St. no. No. 5 . .. , B. The é \u212a it's".split(), "\0", "\n", ""]


@given(
    st.lists(st.lists(st.sampled_from(CHUNKS), max_size=4).map(" ".join), max_size=6), st.sampled_from(["ptb", "zh"])
)
def test_many_texts_at_once_get_the_tokens_of_each(texts, tokenizer):
    vocabulary, numbers, lengths = number_tokens(texts, tokenizer)
    tokens = map(vocabulary.__getitem__, numbers)
    assert [list(itertools.islice(tokens, each)) for each in lengths] == [tokenize(text, tokenizer) for text in texts]


def test_plain_words_give_what_the_lexer_gives_in_any_company():
    for chunks in itertools.product(CHUNKS[:-3], repeat=3):
        if any(map(str.isalnum, text := " ".join(chunks))):
            assert tokenize(text) == list(lex(text)), text
