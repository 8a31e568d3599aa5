"""The stage matching, and the stages that train on its reward."""

import json
import math
import shutil

import numpy as np
import pytest
import torch
from more_itertools import map_reduce

from benchmarks.reproductions.drawings import SHAPES
from capwap_eval import InputError, reward, score
from capwap_train import diagnose, train
from capwap_train._captioner.captioner import Prompt
from capwap_train._captioner.checkpoint import load_checkpoint, weights_digest
from capwap_train._captioner.matcher import Matcher
from capwap_train._captioner.vocabulary import END, SPECIALS
from capwap_train._features.store import Features, Regions
from capwap_train._loop.loop import Loop
from capwap_train._recipe.schema import Match
from capwap_train._stages.matching import Swaps, contrastive_loss
from toy import log_of, random_captioner, random_regions, weights_of

SETTINGS = {"matching.steps": 60, "matching.batch_size": 24, "matching.learning_rate": 1e-2, "matching.dropout": 0.0}
SETTINGS |= {"matching.save_every": 20, "distil.select": "bleu_1", "distil.beams": 4}
A, RED, BLUE, BUS, DOG, RUNS = range(len(SPECIALS), len(SPECIALS) + 6)


@pytest.fixture(scope="module")
def run(recipe, mle):
    out = recipe.parent / "matched"
    train(recipe, SETTINGS | {"out": out, "start": mle, "stages": ["matching", "distil"]})
    return out


@pytest.fixture
def spec(run):
    return f'airl:checkpoint="{run / "matching"}",features="{run.parent / "features"}"'


def shape_of(features, key):
    return SHAPES[features[key].vectors[0].argmax()]


def records_in(stage):
    lines = (stage / "captions.jsonl").read_text().splitlines()
    return map_reduce(map(json.loads, lines), lambda record: record["image_id"])


def test_an_image_that_a_batch_holds_twice_is_not_its_own_negative():
    rewards = torch.tensor([[2.0, 9.0, 0.0], [9.0, 1.0, 0.5], [1.0, 0.0, 3.0]])
    of_captions, of_images = [[2, 0], [1, 0.5], [3, 1, 0]], [[2, 1], [1, 0], [3, 0, 0.5]]
    expected = sum(math.log(sum(map(math.exp, each))) - each[0] for each in of_captions + of_images) / 3
    assert contrastive_loss(rewards, torch.tensor([7, 7, 4])).item() == pytest.approx(expected)


def test_a_swap_is_one_word_of_the_same_kind_that_the_images_captions_lack():
    captions = [[A, RED, BUS, END], [A, BLUE, BUS, END], [A, RED, DOG, END], [A, DOG, RUNS, END]]
    swaps, rng = Swaps(captions), np.random.default_rng(0)

    def found(*also_true):
        return {tuple(swaps.swapped(captions[0], {*captions[0], *also_true}, rng)) for _ in range(40)}

    same, blue, dog, _ = map(tuple, captions)
    assert found() - {same} == {blue, dog}
    assert found(BLUE) - {same} == {dog}
    assert found(BLUE, DOG) == {same}
    assert swaps.swapped([END], {END}, rng) == [END]


@pytest.mark.parametrize("kind", ["grid", "detector"])
def test_the_words_rewards_add_up_to_a_cosine_whatever_the_batch(kind):
    captioner, rng = random_captioner(), np.random.default_rng(0)
    captioner.feature_source = {"kind": kind}
    matcher, images = Matcher(captioner, Match(level="match", sharpness=7.0)), [random_regions(rng, n) for n in (2, 4)]
    captions = [[A, RED, END], [A, BUS, DOG, RUNS, END]]
    found = matcher.rewards(captioner.targets(list(map(Prompt, images)), [[each] for each in captions]))
    for row, image, tokens in zip(found, images, captions, strict=True):
        regions = torch.layer_norm(torch.tensor(image.vectors).float(), image.vectors.shape[1:])
        seen = matcher.image(regions[0] if kind == "grid" else regions.mean(0))
        cosine = torch.cosine_similarity(seen, matcher.word.weight[tokens].sum(0), dim=0)
        assert row[: len(tokens)].sum().item() == pytest.approx(7 * cosine.item(), abs=1e-5)
        assert not row[len(tokens) :].any()


def test_a_feature_that_never_varies_gives_no_infinity():
    captioner = random_captioner()
    matcher, flat = Matcher(captioner, Match(level="match", sharpness=1.0)), Regions(np.eye(8)[:1], np.zeros((1, 4)))
    matcher.standardise([captioner.stack([Prompt(flat)] * 2)])
    assert matcher.images(captioner.stack([Prompt(random_regions(np.random.default_rng(0), 2))])).isfinite().all()


def test_it_learns_to_prefer_the_right_shape_on_dev_images_and_leaves_the_captioner(run, mle, spec):
    features, learned = Features(run.parent / "features"), reward(spec)
    for key in list(features)[-36:]:
        values = learned([f"a {shape}" for shape in SHAPES], [key] * len(SHAPES))
        assert SHAPES[np.argmax(values)] == shape_of(features, key)
    before, after = (weights_digest(load_checkpoint(each).captioner.network) for each in (mle, run / "matching"))
    assert before == after


def test_the_order_of_words_does_not_count_and_no_length_beats_the_bound(run, spec):
    features = Features(run.parent / "features")
    key = next(iter(features))
    shape = shape_of(features, key)
    plain, turned, long, empty = reward(spec)([f"a {shape}", f"{shape} a", f"a {shape} " * 1100, ""], [key] * 4)
    assert plain == pytest.approx(turned)
    assert empty < 0 < long <= 10


def test_diagnose_refuses_it(run):
    with pytest.raises(InputError, match="cannot find a wrong word"):
        diagnose(run / "matching", run.parent / "features", {1: "a circle"})


def test_a_stopped_run_ends_with_the_same_weights(recipe, mle, run, tmp_path, monkeypatch):
    take_step, stops = Loop.take_step, [("distil", 2), ("matching", 30)]

    def stopping(loop, number):
        if (loop.folder.name, number) in stops:
            raise KeyboardInterrupt(stops.pop())
        take_step(loop, number)

    monkeypatch.setattr(Loop, "take_step", stopping)
    settings = SETTINGS | {"out": tmp_path, "start": mle, "stages": ["matching", "distil"]}
    while stops:
        with pytest.raises(KeyboardInterrupt):
            train(recipe, settings)
    for name, stage in train(recipe, settings).items():
        assert weights_of(stage / "last") == weights_of(run / name / "last")


def test_distil_keeps_the_beams_that_the_metric_airl_ranks_highest(run, mle, spec):
    captioner, features, kept = (
        load_checkpoint(mle).captioner,
        Features(run.parent / "features"),
        records_in(run / "distil"),
    )
    assert len(kept) == 48
    moved = 0
    for key, beams in zip(kept, captioner.search([Prompt(features[key]) for key in kept], 4, 4), strict=True):
        texts = list(map(captioner.vocabulary.decode, beams))
        values = reward(spec)(texts, [key] * len(texts))
        assert [each["reward"] for each in kept[key]] == pytest.approx(sorted(values)[:-3:-1], abs=1e-3)
        moved += kept[key][0]["caption"] != texts[0]
    assert moved


def test_distil_learns_any_reward_of_the_registry(recipe, mle, tmp_path):
    settings = {"stages": ["distil"], "distil.reward": "answer_present", "distil.select": "answer_present"}
    settings |= {"distil.matching_weight": 0.0, "distil.beams": 12, "distil.keep": 1, "distil.steps": 60}
    stage = train(recipe, settings | {"out": tmp_path, "start": mle, "distil.learning_rate": 5e-3})["distil"]
    first, *_, last = (line["dev/answer_present"] for line in log_of(stage) if "dev/answer_present" in line)
    assert last > first + 0.3


def test_rl_adds_the_weighted_reward_and_is_not_resumed_with_another(recipe, mle, run, spec, tmp_path):
    shutil.copytree(run, tmp_path, dirs_exist_ok=True)
    settings = SETTINGS | {"out": tmp_path, "start": mle, "stages": ["matching", "rl"], "rl.steps": 1}
    settings |= {"rl.matching_weight": 0.5}
    [line] = (each for each in log_of(train(recipe, settings)["rl"]) if "reward" in each)
    assert line["reward"] == pytest.approx(line["reward/answer_present"] + line["reward/matching"])
    sample, questions = line["samples"][0], recipe.parent / "colours_train.jsonl"
    total = reward({"answer_present": 1, spec: 0.5}, questions)([sample["caption"]], [sample["image_id"]])
    assert total == pytest.approx([sample["reward"]], abs=1e-3)
    shutil.rmtree(tmp_path / "matching")
    with pytest.raises(InputError, match="the matching reward"):
        train(recipe, settings | {"matching.steps": 2})


def test_the_signature_tells_two_matchers_apart(recipe, mle, run, spec, tmp_path):
    other = train(recipe, {"out": tmp_path, "start": mle, "stages": ["matching"]})["matching"]
    key = next(iter(Features(run.parent / "features")))
    specs = spec, spec.replace(str(run / "matching"), str(other))
    first, second = (json.dumps(score({key: "a circle"}, metrics={"it": each}).signature) for each in specs)
    assert weights_digest(load_checkpoint(other).discriminator) in second
    assert weights_digest(load_checkpoint(other).discriminator) not in first


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"stages": ["distil"]}, 'distil.matching_weight needs its reward. Add "matching" to stages'),
        ({"stages": ["rl"], "rl.matching_weight": 1.0}, "rl.matching_weight needs its reward"),
        ({"stages": ["distil"], "distil.matching_weight": 0.0}, "distil.reward"),
        ({"stages": ["matching", "distil"], "distil.keep": 3}, "every beam would be kept"),
        ({"stages": ["matching"], "matching.batch_size": 1}, "matching.batch_size is 1"),
        ({"stages": ["matching"], "data.dev_captions": "one.json"}, "needs two images or more"),
    ],
)
def test_faults_show_before_training(recipe, mle, tmp_path, monkeypatch, settings, message):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "one.json").write_text(json.dumps({next(iter(Features(recipe.parent / "features"))): ["a circle"]}))
    with pytest.raises(InputError, match=message):
        train(recipe, settings | {"out": "out", "start": mle})
    assert not (tmp_path / "out").exists()
