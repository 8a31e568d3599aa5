import shutil

import pytest
import torch
from safetensors.torch import load_file, save_file

from capwap_eval import load_reader
from capwap_eval._models.chat.seq2seq import Seq2SeqModel
from capwap_eval._models.files import find_model
from capwap_eval.toolkit import Prompt
from gpu.harness import Device, full_check, on_cpu
from gpu.random_models import sentences

pytestmark = pytest.mark.slow


def pairs(seed):
    """Each test has its own, since a reader remembers its answers. The last caption needs several windows."""
    captions = [*sentences(39, seed), " ".join(sentences(70, seed + "long"))]
    return list(zip(sentences(40, seed + "questions", longest=6), captions, strict=True))


def reading(folder, pairs, precision="fp32"):
    return lambda device: load_reader(folder, device=device, precision=precision).read(pairs)


def assert_same_answers(device, found, expected, precision):
    texts = [[answer.text for answer in each] for each in (found, expected)]
    assert len(set(texts[1])) > 2
    device.assert_mostly_equal("answers", *texts, precision)
    alike = [
        (one.log_odds, other.log_odds) for one, other in zip(found, expected, strict=True) if one.text == other.text
    ]
    device.assert_close("log-odds of the same answers", *zip(*alike, strict=True), precision)


@pytest.mark.parametrize(
    ("model", "precision", "autocast"),
    [
        ("reader", "fp32", None),
        ("reader", "bf16", None),
        full_check("reader", "fp16", None),
        full_check("reader", "fp32", "bf16"),
        full_check("generator", "fp32", None),
        ("generator", "bf16", None),  # it refuses fp16
        full_check("generator", "fp32", "bf16"),
    ],
)
def test_reader(device, models, model, precision, autocast):
    asked = pairs(f"{precision} {autocast}")
    found = device.run(reading(models[model], asked, precision), precision, autocast)
    assert_same_answers(device, found, on_cpu(reading(models[model], asked)), precision)


@pytest.mark.parametrize("precision", [full_check("fp32"), "bf16"])
def test_multiple_choice(device, models, precision):
    prompts = [Prompt(each) for each in sentences(24, precision)]

    def chances(name, precision="fp32"):
        model = Seq2SeqModel(find_model(str(models["generator"])), name, precision)
        return [each for _, each in model.choose(prompts, ["a", "b", "c"])]

    found = device.run(lambda name: chances(name, precision), precision)
    device.assert_close("probabilities", found, on_cpu(chances), precision)


def test_the_gpu_is_the_default(device, models):
    work = reading(models["reader"], pairs("default"))
    assert_same_answers(device, device.run(work, name=None), on_cpu(work), "fp32")


@pytest.fixture
def unrecorded(device):
    """For comparisons that are meant to fail."""
    return Device(device.type, lambda *entry: None)


@pytest.mark.parametrize(("precision", "noise"), [("fp32", 0.01), ("bf16", 1.0)])
def test_the_checks_catch_a_perturbed_model(unrecorded, models, tmp_path, precision, noise):
    folder = shutil.copytree(models["reader"], tmp_path / "perturbed")
    weights = load_file(folder / "model.safetensors")
    weight = weights["qa_outputs.weight"]  # the last layer, whose effect is the same at any depth
    weight += noise * weight.std() * torch.randn(weight.shape, generator=torch.Generator().manual_seed(0))
    save_file(weights, folder / "model.safetensors", {"format": "pt"})
    found = unrecorded.run(reading(folder, pairs("perturbed"), precision), precision)
    expected = on_cpu(reading(models["reader"], pairs("perturbed")))
    shutil.rmtree(folder)
    with pytest.raises(AssertionError, match="and the limit is"):
        assert_same_answers(unrecorded, found, expected, precision)


def test_the_checks_catch_work_that_ran_elsewhere_or_not_at_all(unrecorded):
    def work(name):
        return torch.nn.Linear(2, 2, device=unrecorded.type)(torch.ones(2, device=unrecorded.type))

    with pytest.raises(AssertionError, match="not on meta"):
        Device("meta", None).assert_ran({("cpu", torch.float32)}, "fp32")
    with pytest.raises(AssertionError, match="ran on no torch device"):
        unrecorded.run(lambda name: None)
    with pytest.raises(AssertionError, match="not bf16"):
        unrecorded.run(work, "bf16")
    with pytest.raises(AssertionError, match="not fp32"):
        unrecorded.run(work, autocast="bf16")
    with pytest.raises(AssertionError, match="error is nan"):
        unrecorded.assert_close("values", [1, float("nan")], [1, 2])
