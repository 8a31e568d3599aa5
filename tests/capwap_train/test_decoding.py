import itertools
from collections import Counter

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from benchmarks.speed.uncached import Uncached
from capwap_train._captioner.captioner import ARCHITECTURES
from capwap_train._captioner.decoding import beam_search, length_penalty, sample
from capwap_train._captioner.vocabulary import END, SPECIALS
from toy import mixed_prompts, random_captioner

seeds = st.integers(0, 10_000)
each_architecture = pytest.mark.parametrize("architecture", ARCHITECTURES)


@torch.no_grad()
def log_probabilities(captioner, prompt, captions):
    targets = captioner.targets([prompt], [captions])
    return targets.sum_by_caption(captioner.log_probabilities(targets).gather(1, targets.flat[:, None])[:, 0]).tolist()


def every_caption(captioner, lengths):
    words = range(len(SPECIALS), len(captioner.vocabulary))
    return [[*each, END] for length in lengths for each in itertools.product(words, repeat=length)]


@each_architecture
@settings(max_examples=10)
@given(seeds)
def test_cached_and_uncached_decoding_agree(architecture, seed):
    captioner = random_captioner(seed, architecture=architecture)
    prompts, uniforms = captioner.stack(mixed_prompts(seed)), torch.rand(4, 3, 6)
    networks = captioner.network, Uncached(captioner.network)
    cached, uncached = (list(itertools.chain(*beam_search(each, prompts, 3, 6, 0.6, keep=3))) for each in networks)
    assert [each.tokens for each in cached] == [each.tokens for each in uncached]
    assert [each.score for each in cached] == pytest.approx([each.score for each in uncached], abs=1e-4)
    assert sample(networks[0], prompts, uniforms) == sample(networks[1], prompts, uniforms)


@each_architecture
@settings(max_examples=10)
@given(seeds, st.sampled_from([0, 0.6, 3]), st.sampled_from([1, 5]))
def test_a_wide_beam_finds_what_exhaustive_search_finds(architecture, seed, alpha, keep):
    captioner, prompts = random_captioner(seed, "abc", max_length=4, architecture=architecture), mixed_prompts(seed)
    captions = every_caption(captioner, range(1, 5))
    found = beam_search(captioner.network, captioner.stack(prompts), 3**4, 4, alpha, keep)
    for prompt, hypotheses in zip(prompts, found, strict=True):
        totals = zip(log_probabilities(captioner, prompt, captions), captions, strict=True)
        best = sorted(((total / ((5 + len(each)) / 6) ** alpha, each) for total, each in totals), reverse=True)[:keep]
        assert [each.tokens for each in hypotheses] == [tokens for _, tokens in best]
        assert [each.score for each in hypotheses] == pytest.approx([score for score, _ in best], abs=1e-4)


@settings(max_examples=15)
@given(seeds)
def test_a_wide_beam_finds_the_best_captions_that_hold_the_answer(seed):
    captioner, prompts = random_captioner(seed, "abc", max_length=4), mixed_prompts(seed)
    for prompt, found in zip(prompts, captioner.search(prompts, 200, 12, with_answer=True), strict=True):
        phrase = bytes(prompt.answer)
        captions = [each for each in every_caption(captioner, range(1, 5)) if phrase in bytes(each)]
        totals = zip(log_probabilities(captioner, prompt, captions), captions, strict=True)
        best = sorted(((total / length_penalty(len(each), 0.6), each) for total, each in totals), reverse=True)
        assert found == [tokens for _, tokens in best[: max(3, len(found))]]


@each_architecture
@settings(max_examples=5)
@given(seeds)
def test_a_start_gets_its_likeliest_ending(architecture, seed):
    captioner, prompts = random_captioner(seed, "abc", 2, architecture=architecture), mixed_prompts(seed)[:3]
    captioner.decoding = captioner.decoding.model_copy(update={"beams": 9, "length_penalty": 0.0})
    starts = [captioner.vocabulary.encode(text) for text in ("", "c", "b b a c a")]
    for prompt, start, ending in zip(prompts, starts, captioner.complete(prompts, starts), strict=True):
        endings = every_caption(captioner, range(not start, 3))
        # The longest is ended by force, at no cost.
        totals = log_probabilities(captioner, prompt, [start + each[:2] for each in endings])
        assert ending == captioner.vocabulary.decode(max(zip(totals, endings, strict=True))[1])


def test_the_length_penalty_favours_longer_captions():
    captioner = random_captioner()
    prompts = captioner.stack(mixed_prompts())
    plain, penalised = (beam_search(captioner.network, prompts, 8, 6, alpha) for alpha in (0, 5))
    assert sum(len(each[0].tokens) for each in plain) < sum(len(each[0].tokens) for each in penalised)
    assert length_penalty(7, 0.6) == pytest.approx(2**0.6)


@each_architecture
@settings(max_examples=5)
@given(seeds)
def test_a_caption_does_not_depend_on_its_batch(architecture, seed):
    captioner, prompts = random_captioner(seed, architecture=architecture), mixed_prompts(seed)
    assert list(captioner.write(prompts)) == [text for each in prompts for text in captioner.write([each])]


def test_samples_follow_the_models_probabilities():
    captioner, prompt = random_captioner(1, "abc", sharpness=0.3), mixed_prompts()[0]
    [drawn] = sample(captioner.network, captioner.stack([prompt]), torch.rand(1, 8000, 3))
    counts, captions = Counter(map(tuple, drawn)), every_caption(captioner, range(3))
    expected = torch.tensor(log_probabilities(captioner, prompt, captions)).exp().tolist()
    assert max(expected) > 0.05
    assert [counts[tuple(each)] / 8000 for each in captions] == pytest.approx(expected, abs=0.02)


@pytest.mark.parametrize("uniform", [0, 1 - 2**-24])
def test_no_random_number_draws_a_delimiter_or_runs_past_the_limit(uniform):
    captioner = random_captioner()
    for [tokens] in sample(captioner.network, captioner.stack(mixed_prompts()), torch.full((4, 1, 6), float(uniform))):
        assert tokens[-1] == END
        assert len(tokens) <= 7
        assert all(token >= len(SPECIALS) for token in tokens[:-1])


def test_a_low_temperature_is_greedy():
    captioner = random_captioner()
    drawn = sample(captioner.network, captioner.stack(mixed_prompts()), torch.rand(4, 5, 6), temperature=1e-4)
    assert all(each == group[0] for group in drawn for each in group)
