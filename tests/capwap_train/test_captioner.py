from dataclasses import replace

import numpy as np
import pytest
import torch

from capwap_train._captioner.captioner import ARCHITECTURES, Captioner, Prompt
from capwap_train._captioner.vocabulary import END, SPECIALS, build_vocabulary
from capwap_train._features.store import Regions
from capwap_train._pipeline import _word_pieces
from capwap_train._recipe.reading import load_recipe
from toy import SOURCE, mixed_prompts, random_captioner, random_regions

A, B, C = range(len(SPECIALS), len(SPECIALS) + 3)


@pytest.fixture(params=ARCHITECTURES)
def outputs(request):
    captioner = random_captioner(architecture=request.param)
    return lambda prompt, caption=(A, B, END): captioner.log_probabilities(captioner.targets([prompt], [[caption]]))


def test_a_word_sees_only_the_words_before_it(outputs):
    first, second = (outputs(mixed_prompts()[0], [A, word, C, END]) for word in (B, C))
    assert torch.allclose(first[:2], second[:2])
    assert not torch.allclose(first[2], second[2])


def test_every_part_of_the_prompt_matters(outputs):
    regions = random_regions(np.random.default_rng(0), 3)
    prompt = Prompt(regions, [A], [B])
    others = [
        replace(prompt, regions=Regions(-regions.vectors, regions.boxes)),
        replace(prompt, regions=Regions(regions.vectors, 1 - regions.boxes)),
        replace(prompt, regions=Regions(regions.vectors[::-1], regions.boxes[::-1])),  # only the ranks change
        replace(prompt, question=[C]),
        replace(prompt, answer=[C]),
        replace(prompt, question=[B], answer=[A]),
    ]
    assert not any(torch.allclose(outputs(prompt), outputs(other), atol=1e-4) for other in others)


@pytest.mark.slow
def test_the_papers_sizes_build_and_decode():
    recipe = load_recipe("paper")
    vocabulary = build_vocabulary([], 0, _word_pieces("deepset/bert-base-cased-squad2"))
    captioner = Captioner(recipe.model, recipe.decoding.model_copy(update={"max_length": 3}), vocabulary, 2048, SOURCE)
    assert sum(each.numel() for each in captioner.network.layers.parameters()) == 6 * 3_152_384
    assert len(vocabulary) > 28_000
    regions = Regions(np.ones((100, 2048), np.float16), np.zeros((100, 4), np.float32))
    assert captioner.stack([Prompt(regions)]).vectors.shape == (1, 64, 2048)
    assert next(captioner.write([Prompt(regions)]))


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("A Man's T-shirt, on a bed.", "a man's t-shirt, on a bed"),
        ("Zebras graze (2 of them) at 5 o'clock", "zebras graze (2 of them) at 5 o'clock"),
        ("a caf\u00e9 \U0001f600 [SEP] bed", "a cafe sep bed"),
    ],
)
def test_text_comes_back_from_its_pieces(text, expected):
    vocabulary = build_vocabulary(["a man's t-shirt, (on) a bed zebra"], 1)
    assert vocabulary.decode(vocabulary.encode(text)) == expected
    assert min(vocabulary.encode(text)) >= len(SPECIALS)


def test_rare_words_are_spelt_and_the_order_of_texts_does_not_matter():
    texts = ["a dog runs", "a cat runs", "a dog"]
    vocabulary = build_vocabulary(texts, 2)
    assert [vocabulary.pieces[each] for each in vocabulary.encode("dogs cat")] == ["dog", "##s", "c", "##a", "##t"]
    assert vocabulary.pieces == build_vocabulary(texts[::-1], 2).pieces


def test_given_pieces_are_trimmed_to_those_in_use():
    pieces = build_vocabulary(["surfing", "surfing dog"], 2, ["[unused1]", "surf", "##ing", "dog", "cat"]).pieces
    assert {"[unused1]", "surf", "##ing", "dog", "cat"} & set(pieces) == {"surf", "##ing"}


def test_a_caption_that_is_cut_is_not_ended():
    captioner = random_captioner(max_length=2)
    assert captioner.tokens_of("a b") == [A, B, END]
    assert captioner.tokens_of("a b c a") == [A, B, C]
