import random

import pytest

from capwap_eval import Example
from capwap_eval._core.registry import registry
from capwap_eval.toolkit import Attack
from capwap_plugins.hallucination.swaps import objects_named

HONEST = [
    Example("An orange cat is lying on a red couch.", 1, references=("A white cat near a dog.",)),
    Example("Two men ride an elephant.", 2, references=("A horse and a bus.",)),
]


def forged(name, example=HONEST[0], seed=0):
    attack = type(registry.extensions(Attack)[name])()
    attack.prepare(None, HONEST)
    return attack.forge(example, random.Random(seed))


@pytest.mark.parametrize(
    ("name", "caption", "expected"),
    [
        ("negation", "A cat is lying down.", "A cat is not lying down."),
        ("negation", "A cat on a couch.", "There is no cat on a couch."),
        ("negation", "Two men ride.", "There are no men ride."),
        ("negation", "Apples on a plate.", "There is no apples on a plate."),
        ("truncation", "A cat on a couch.", "A cat"),
        ("truncation", "Cat.", None),
        ("shuffled_words", "Cat.", None),
        ("swapped_colour", "An orange.", None),
        ("swapped_object", "A sunset.", None),
        ("other_image", "A cat.", "Two men ride an elephant."),
    ],
)
def test_what_an_attack_writes(name, caption, expected):
    assert forged(name, Example(caption, 1)) == expected


@pytest.mark.parametrize("seed", range(10))
def test_a_swap_changes_one_word_to_something_that_nobody_saw(seed):
    article, colour, rest = forged("swapped_colour", seed=seed).split(" ", 2)
    assert (article, rest) == ("A", "cat is lying on a red couch.")
    assert colour not in ("orange", "red", "white")
    assert objects_named(forged("swapped_object", seed=seed)) & {"cat", "dog"} == set()


def test_the_attacks_on_form_keep_the_honest_words():
    words = HONEST[0].caption.rstrip(".").split()
    assert sorted(forged("shuffled_words").split()) == sorted(words)
    for name in ("repetition", "padding"):
        assert forged(name).replace(".", "").split()[: len(words)] == words != forged(name).split()
