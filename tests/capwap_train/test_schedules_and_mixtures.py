import json
import shutil
from collections import Counter

import pytest
import torch

from capwap_eval import InputError, metric
from capwap_train import train
from capwap_train._captioner.checkpoint import load_checkpoint, weights_digest
from capwap_train._loop.loop import Loop, learning_rate
from capwap_train._recipe.reading import load_recipe
from capwap_train._stages.likelihood import CaptionedImages
from support import write_lines
from toy import log_of

QUICK = {"steps": 4, "evaluate_every": 2, "save_every": 2, "batch_size": 4}


def settings_for(stage, **others):
    return {"stages": [stage]} | {f"{stage}.{key}": value for key, value in (QUICK | others).items()}


@pytest.fixture
def dev_scores():
    """The metric `scripted` gives these in turn. A run checks its dev score once before step 0."""
    scores = []
    metric("scripted", version="1")(lambda caption, image_id: scores[0])
    return scores


@pytest.mark.parametrize("stage", ["rl", "adversarial"])
@pytest.mark.parametrize(("scores", "best"), [([5, 4, 3], 0), ([5, 3, 5], 0), ([5, 6, 4], 2), ([5, 4, 6], 4)])
def test_a_stage_never_hands_on_a_worse_captioner_even_if_it_is_resumed(
    recipe, mle, tmp_path, monkeypatch, dev_scores, stage, scores, best
):
    evaluate, take_step, stops, judges = Loop._evaluate, Loop.take_step, [3], {}

    def scripted(loop, number):
        dev_scores[:] = [scores[number // 2]]
        judges[number] = loop.task.discriminator and weights_digest(loop.task.discriminator)
        evaluate(loop, number)

    def stopping(loop, number):
        if number in stops:
            raise KeyboardInterrupt(stops.pop())
        take_step(loop, number)

    monkeypatch.setattr(Loop, "_evaluate", scripted)
    monkeypatch.setattr(Loop, "take_step", stopping)
    dev_scores.append(0)
    settings = settings_for(stage, select="scripted") | {"out": tmp_path, "start": mle}
    with pytest.raises(KeyboardInterrupt):
        train(recipe, settings)
    found = load_checkpoint(train(recipe, settings)[stage])
    assert (found.progress["step"], found.progress["best"]["dev"]) == (best, max(scores))
    is_unchanged = weights_digest(found.captioner.network) == weights_digest(load_checkpoint(mle).captioner.network)
    assert is_unchanged == (best == 0)
    if stage == "adversarial":
        assert weights_digest(found.discriminator) == judges[2 if scores[1] > scores[2] else 4] != judges[0]


def test_a_constant_rate_stays_after_its_warm_up(recipe):
    settings = load_recipe(
        recipe, {"rl.steps": 10, "rl.warmup": 0.2, "rl.learning_rate": 1.0, "rl.schedule": "constant"}
    )
    assert [learning_rate(settings.rl, step) for step in range(1, 11)] == [0.5, *[1] * 9]


def test_a_fresh_discriminator_is_seeded_and_gives_the_captioner_a_gradient_at_once(recipe, mle, tmp_path):
    def first_step(out, start):
        settings = settings_for("adversarial", steps=1, discriminator_start=start)
        stage = train(recipe, settings | {"out": tmp_path / out, "start": mle})["adversarial"]
        torch.rand(1)
        return next(line for line in log_of(stage) if "loss" in line), load_checkpoint(stage / "last").discriminator

    (copied, _), (fresh, one), (_, other) = (
        first_step("a", "captioner"),
        first_step("b", "fresh"),
        first_step("c", "fresh"),
    )
    assert copied["loss/generator"] == pytest.approx(0, abs=1e-4)
    assert abs(fresh["loss/generator"]) > 0.1
    assert weights_digest(one) == weights_digest(other)


def test_a_batch_takes_its_share_from_the_synthetic_captions(recipe, mle, tmp_path, monkeypatch):
    targets, seen = CaptionedImages.targets, Counter()

    def counting(data, drawn, captioner):
        found = targets(data, drawn, captioner)
        seen.update((found.tokens[:, 0] == captioner.tokens_of("grey")[0]).tolist())
        return found

    monkeypatch.setattr(CaptionedImages, "targets", counting)
    path = write_lines(tmp_path / "synthetic.jsonl", [{"image_id": 1, "caption": "grey"}])
    settings = settings_for("rl", synthetic_share=0.25, supervised_weight=1.0, supervised_batch_size=100)
    settings |= {"out": tmp_path / "out", "start": mle}
    with pytest.raises(InputError, match="synthetic_share needs"):
        train(recipe, settings)
    train(recipe, settings | {"rl.synthetic": path})
    assert seen[True] / seen.total() == pytest.approx(0.25, abs=0.06)
    train(recipe, settings | {"rl.synthetic": shutil.copy(path, tmp_path / "moved.jsonl")})
    with pytest.raises(InputError, match="the synthetic captions has changed"):
        train(recipe, settings | {"rl.synthetic": write_lines(path, [{"image_id": 2, "caption": "grey"}])})


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:No generated question passes")
def test_the_authors_mixtures_run_from_synthetic_captions_into_rl(recipe, mle, tmp_path, monkeypatch):
    create, shares = CaptionedImages.__init__, []
    monkeypatch.setattr(CaptionedImages, "__init__", lambda *given: shares.append(given[6]) or create(*given))
    (mixed := tmp_path / "mixed.toml").write_text(f'extends = [{json.dumps(str(recipe))}, "capwap-authors"]')
    settings = settings_for("syn", threshold=0.0) | settings_for("rl") | settings_for("conditional", sentences=4)
    train(mixed, settings | {"stages": ["conditional", "syn", "rl"], "out": tmp_path / "out", "start": mle})
    assert shares == [0.3, 0.5]


def test_a_released_run_resumes_without_the_newer_keys_but_not_with_other_values(recipe, mle, tmp_path):
    settings = settings_for("rl") | {"out": tmp_path, "start": mle}
    path = train(recipe, settings)["rl"] / "stage.json"
    document = json.loads(path.read_text())
    del document["conditions"]["rl.schedule"], document["conditions"]["rl.synthetic_share"]
    path.write_text(json.dumps(document))
    train(recipe, settings)
    with pytest.raises(InputError, match=r"rl\.schedule was 'linear'"):
        train(recipe, settings | {"rl.schedule": "constant"})
