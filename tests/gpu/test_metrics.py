import json

import pytest
import torch

from capwap_eval import reward, score
from capwap_eval.adapters import TorchMetric
from capwap_plugins.learned.blend import SHIPPED
from gpu.harness import full_check, on_cpu
from gpu.random_models import sentences

pytestmark = pytest.mark.slow

MODEL_OF = {
    **dict.fromkeys(("semantic_similarity", "alignment_precision", "alignment_recall"), "sentences"),
    **dict.fromkeys(("entailment", "contradiction"), "entailment"),
    **dict.fromkeys(("fluency", "disfluency"), "language"),
    **dict.fromkeys(("clip_score", "image_match"), "clip"),
}
CONVOLUTIONAL = ("clip_score", "image_match", "airl_on_photographs")
NAMES = [*MODEL_OF, "blend", "airl", "airl_on_photographs"]
IDS = list(range(1, 13))


@pytest.fixture
def spec(models, world, tmp_path):
    def spec_of(name):
        if name in MODEL_OF:
            return f'{name}:model="{models[MODEL_OF[name]]}"'
        if name == "airl":
            return f'airl:checkpoint="{world.discriminator}",features="{world.features}"'
        if name == "airl_on_photographs":
            return f'airl:checkpoint="{world.discriminator}",model="{models["grid"]}"'
        if name == "blend":
            formula = json.loads(SHIPPED.read_text())
            formula["terms"] = [term | {"metric": spec_of(term["metric"])} for term in formula["terms"]]
            (tmp_path / "blend.json").write_text(json.dumps(formula))
            return f'blend:weights="{tmp_path / "blend.json"}"'
        return name

    return spec_of


@pytest.fixture
def inputs(world):
    return {"references": {each: sentences(3, each) for each in IDS}, "images": world.photos}


def precision_of(name):
    return "tf32" if name in CONVOLUTIONAL else "fp32"


@pytest.mark.parametrize("name", [name if name in ("blend", "clip_score") else full_check(name) for name in NAMES])
def test_metric(device, spec, inputs, name):
    captions, metrics = dict(zip(IDS, sentences(len(IDS), name), strict=True)), {name: spec(name)}

    def scores(device):
        return [row[name] for row in score(captions, metrics=metrics, device=device, **inputs).per_caption]

    device.assert_close("scores", device.run(scores), on_cpu(scores), precision_of(name))


@pytest.mark.parametrize("autocast", [full_check(None), "bf16", full_check("fp16")])
def test_reward(device, models, spec, inputs, autocast):
    captions, specs = sentences(len(IDS), f"reward {autocast}"), {name: spec(name) for name in [*NAMES, "qa_f1"]}
    questions = {
        each: [(question, caption) for question in sentences(4, each)]
        for each, caption in zip(IDS, captions, strict=True)
    }

    def parts(device):
        return reward(list(specs.values()), questions, reader=models["reader"], device=device, **inputs).parts

    prepared = parts("cuda")  # as a trainer does, before it turns autocast on
    found = device.run(lambda _: prepared(captions, IDS), autocast=autocast)
    expected = on_cpu(lambda name: parts(name)(captions, IDS))
    for name in NAMES:
        device.assert_close(name, found[specs[name]], expected[specs[name]], precision_of(name))
    assert len(set(expected["qa_f1"])) > 2
    device.assert_mostly_equal("qa_f1", found["qa_f1"], expected["qa_f1"], "tf32")


def test_fast_is_fp32_on_a_gpu_and_is_signed_so(device, models, spec, inputs):
    captions = dict(zip(IDS, sentences(len(IDS), "fast"), strict=True))
    questions = {each: [(sentences(1, each)[0], caption)] for each, caption in captions.items()}
    given = inputs | {"metrics": [spec("entailment"), "qa_f1"], "reader": models["reader"]}
    fast = device.run(lambda name: score(captions, questions, device=name, precision="fast", **given))
    exact = device.run(lambda name: score(captions, questions, device=name, **given))
    assert (fast.per_caption, fast.signature) == (exact.per_caption, exact.signature)


def test_torchmetric(device, spec, inputs):
    captions = sentences(len(IDS), "torchmetric")
    metrics = {name: spec(name) for name in ("semantic_similarity", "entailment", "bleu_1")}

    def compute(name):
        collector = TorchMetric(metrics, inputs=inputs | {"device": name}).to(device.type)
        collector.update(captions[:5], IDS[:5])
        collector.update(captions[5:], IDS[5:])
        assert {each.device.type for each in collector.records} == {device.type}
        return torch.stack(list(collector.compute().values()))

    found = device.run(compute)
    expected = on_cpu(lambda name: score(dict(zip(IDS, captions, strict=True)), metrics=metrics, device=name, **inputs))
    assert found.device.type == device.type
    device.assert_close("scores", found.tolist(), list(expected.values()))
