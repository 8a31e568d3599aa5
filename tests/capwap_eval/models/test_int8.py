import numpy as np
import pytest
import torch

from capwap_eval import CapwapWarning, load_reader, reward, score
from capwap_eval._models import int8_torch
from capwap_eval._models.int8 import WEIGHT_LEVELS, quantised
from capwap_eval._models.reader.onnx_engine import probe
from capwap_eval.toolkit import load_model
from support import CAPTIONS, QUESTIONS, REFERENCES
from tiny_models import PAIRS, save_tiny_model


def test_a_few_huge_channels_do_not_round_the_others_away():
    random = np.random.default_rng(0)
    weight, bias = random.normal(size=(256, 64)).astype("f"), random.normal(size=64).astype("f")
    x = random.normal(size=(300, 256)).astype("f")
    x[:, 3], x[:, 9], weight[9] = x[:, 3] + 500, x[:, 9] * 100, weight[9] / 100
    layer = quantised(weight, bias, x[:200])
    product = int8_torch._product(layer)
    found = product(torch.from_numpy(x[200:]))
    assert np.abs(layer.weight).max() == WEIGHT_LEVELS
    assert np.std(found.numpy() - (x[200:] @ weight + bias)) < 0.025 * np.std(x @ weight - (x @ weight).mean(0))
    assert torch.equal(found[:1], product(torch.from_numpy(x[200:201])))


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["bert", "distilbert"])
def test_the_fast_reader_is_close_to_the_exact_one_and_never_depends_on_its_batch(tmp_path, kind):
    folder = save_tiny_model(tmp_path, kind)
    exact, fast = (load_reader(folder, device="cpu", precision=each).inner for each in ("fp32", "fast"))
    one, other = (probe(each.windower, each.engine) for each in (exact, fast))
    assert 0 < np.abs(one - other).max() < 0.1 * one.std()
    assert fast.read(PAIRS) == [fast.read([each])[0] for each in PAIRS]
    assert (fast.signature["precision"], exact.signature["precision"]) == ("fast", "fp32")


@pytest.mark.slow
def test_fast_metrics_say_so_stay_close_and_reward_a_caption_alike_in_any_batch():
    metrics, inputs = ["qa_f1", "blend", "fluency"], {"qa_pairs": QUESTIONS, "references": REFERENCES, "device": "cpu"}
    exact, fast = (score(CAPTIONS, metrics=metrics, precision=each, **inputs) for each in ("fp32", "fast"))
    assert all("'fast'" in str(fast.signature[key]) and "'fast'" not in str(exact.signature[key]) for key in metrics)
    assert dict(fast) == pytest.approx(dict(exact), rel=0.15)
    assert 0 < abs(fast["blend"] - exact["blend"]) < 0.01
    texts = [
        "A black dog sleeps on a red sofa.",
        "A brown cat sleeps on a blue sofa.",
        "A red dog runs on the wet grass.",
    ]
    together = reward(metrics, precision="fast", **inputs)(texts, [1] * 3)
    alone = [reward(["blend", "fluency"], precision="fast", **inputs)([each], [1])[0] for each in texts]
    read = reward("qa_f1", precision="fast", **inputs)(texts, [1] * 3)
    assert together == pytest.approx(np.add(alone, read), abs=1e-6)


@pytest.mark.slow
def test_a_model_that_will_not_run_in_8_bits_says_so_and_is_signed_as_fp32(tmp_path, monkeypatch):
    monkeypatch.setattr(int8_torch, "_product", lambda layer: 1 / 0)
    with pytest.warns(CapwapWarning, match="runs in fp32"):
        model = load_model(str(save_tiny_model(tmp_path)), "AutoModelForQuestionAnswering", "cpu", "fast")
    assert "precision" not in model.signature
