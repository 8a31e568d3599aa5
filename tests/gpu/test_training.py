"""Each stage's gradients on the device against the CPU's, at a learning rate that leaves the weights as they are."""

import inspect
import shutil
from collections import defaultdict
from dataclasses import dataclass, field
from itertools import chain, product

import pytest
import torch
from torch.optim.optimizer import register_optimizer_step_pre_hook

from capwap_train import train
from capwap_train._captioner.captioner import Captioner
from capwap_train._captioner.checkpoint import load_checkpoint
from capwap_train._loop.loop import Loop
from capwap_train._stages import conditional
from gpu.harness import DTYPES, Device, full_check, linear_outputs, on_cpu
from gpu.world import fresh_accelerator
from toy import write_world

# A random generator writes nothing that ends in a question mark.
pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore:No generated question passes")]

STAGES = ["mle", "conditional", "syn", "matching", "distil", "adversarial", "rl"]
SETTINGS = {
    "mle.label_smoothing": 0.1,
    "conditional.from_scratch": False,
    "conditional.sentences": 8,
    "syn.filter": "answer_present",
    "syn.force_answer": True,
    "syn.beams": 3,
    "matching.dropout": 0.0,
    "distil.reward": "bleu_1",
    "distil.matching_weight": 0.0,  # rounding could reorder beams that a matcher finds nearly equal
    "adversarial.constant_term": False,  # with it, the captioner has no gradient until the discriminator has learned
    "adversarial.discriminator_learning_rate": 1e-12,
    "adversarial.captions_per_image": 2,
    "adversarial.mismatched_weight": 1.0,
    "adversarial.supervised_weight": 0.1,
    "rl.candidates": 4,
    "rl.supervised_batch_size": 4,
    "rl.kl_weight": 0.1,
    "rl.matching_weight": 0.1,
}
VARIANTS = {
    "transformer": {"stages": STAGES, "rl.select": "qa_f1"},
    "up-down": {"stages": STAGES, "rl.rollouts": "samples", "rl.baseline": "mean", "adversarial.rl_weight": 1.0},
    "att2in": {
        "stages": ["mle", "matching", "adversarial", "rl"],
        "adversarial.level": "sentence",
        "adversarial.conditional_term": False,
    },
}
QUICK = [("transformer", "fp16"), ("up-down", "bf16")]


@dataclass
class Trace:
    """What a run did. The first three are by stage."""

    gradients: dict = field(default_factory=lambda: defaultdict(list))
    losses: dict = field(default_factory=lambda: defaultdict(list))
    layers: dict = field(default_factory=lambda: defaultdict(set))
    decoded: list = field(default_factory=list)
    """The method's name and its results, for each call that decodes."""


def traced_run(world, settings, reference=None):
    """With a `reference`, the run decodes for itself but goes on with the reference's texts, to stay comparable."""
    trace, take_step = Trace(), Loop.take_step

    def traced_step(loop, number):
        stage = loop.folder.name

        def keep_gradient(*_):
            flat = [each.grad.flatten() for each in loop.task.parameters() if each.requires_grad]
            sample = torch.cat([each[:: len(each) // 20_000 | 1] for each in flat]).cpu()
            trace.gradients[stage].append(sample if all(each.isfinite().all() for each in flat) else None)

        def keep_loss(module, inputs, loss):
            trace.losses[stage].append(loss.item())

        with (
            linear_outputs() as seen,
            register_optimizer_step_pre_hook(keep_gradient),
            loop.task.register_forward_hook(keep_loss),
        ):
            take_step(loop, number)
        trace.layers[stage] |= seen

    def traced(method):
        def call(*arguments, **options):
            trace.decoded.append((method.__name__, list(method(*arguments, **options))))
            return (reference or trace).decoded[len(trace.decoded) - 1][1]

        def lazily(*arguments, **options):
            yield from call(*arguments, **options)

        return lazily if inspect.isgeneratorfunction(method) else call

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Loop, "take_step", traced_step)
        patch.setattr(
            Loop, "_save_last", lambda loop: None
        )  # it would take most of the time; resuming has its own test
        for kind, name in ((Captioner, "search"), (Captioner, "sample"), (conditional, "ask_about")):
            patch.setattr(kind, name, traced(getattr(kind, name)))
        world.train(settings)
    shutil.rmtree(settings["out"])
    return trace


def settings_for(world, architecture, out):
    models, settings = world.models, {"out": out, "start": world.start(architecture), **SETTINGS}
    settings |= {"reader.model": str(models["reader"]), "conditional.generator": str(models["generator"])}
    settings |= {"rl.reward": {"bleu_1": 1.0, f'semantic_similarity:model="{models["sentences"]}"': 1.0}}
    for stage in STAGES:
        # In fp16 the first steps overflow, until the scale has come down.
        own = {"steps": 9 if models.real_sizes else 3, "batch_size": 4, "learning_rate": 1e-12, "clip_norm": 0}
        own |= {} if stage in ("conditional", "matching") else {"select": "bleu_1"}
        settings |= {f"{stage}.{key}": value for key, value in own.items()}
    return settings | VARIANTS[architecture]


def assert_same_training(device, found, expected, precision):
    assert found.gradients.keys() == expected.gradients.keys()
    limit = "fp32 gradient" if precision == "fp32" else precision
    for stage in expected.gradients:
        device.assert_ran(found.layers[stage], precision)
        steps = list(zip(found.gradients[stage], expected.gradients[stage], strict=True))
        finite = [pair for pair in steps if pair[0] is not None]
        assert len(finite) >= (1 if precision == "fp16" else len(steps)), f"the gradients of {stage} overflow"
        label = f"{stage}, gradients of {len(finite)} of {len(steps)} steps"
        device.assert_close(label, *map(torch.cat, zip(*finite, strict=True)), limit)
    device.assert_close("losses", *(list(chain(*each.losses.values())) for each in (found, expected)), precision)
    for method in sorted({name for name, _ in expected.decoded}):
        results = ([each for name, own in run.decoded if name == method for each in own] for run in (found, expected))
        if method != "ask":  # each image has a group of captions; of the beams, the best is compared
            count = 1 if method == "search" else None
            results = ([each for group in groups for each in group[:count]] for groups in results)
        device.assert_mostly_equal(f"texts from {method}", *results, precision)


@pytest.fixture(scope="module")
def references():
    return {}


@pytest.mark.parametrize(
    ("architecture", "precision"), [each if each in QUICK else full_check(*each) for each in product(VARIANTS, DTYPES)]
)
def test_stages(device, world, references, tmp_path, architecture, precision):
    settings = settings_for(world, architecture, tmp_path / "run")
    if architecture not in references:
        references[architecture] = on_cpu(lambda name: traced_run(world, settings | {"device": name}))
    expected, settings = references[architecture], settings | {"device": "auto", "precision": precision}
    assert list(expected.gradients) == settings["stages"]
    found = device.run(lambda _: traced_run(world, settings, expected), precision)
    assert_same_training(device, found, expected, precision)


def test_the_checks_catch_a_wrong_gradient(device, world, tmp_path):
    settings = settings_for(world, "up-down", tmp_path / "run") | {"stages": ["mle"]}
    expected = traced_run(world, settings)
    found = traced_run(world, settings | {"device": "auto", "mle.label_smoothing": 0.15}, expected)
    with pytest.raises(AssertionError, match=r"mle, gradients .* and the limit is"):
        assert_same_training(Device(device.type, lambda *entry: None), found, expected, "fp32")


@pytest.mark.parametrize("precision", [full_check("auto"), "fp16"])
def test_a_run_that_is_stopped_resumes_and_learns(device, tmp_path, monkeypatch, precision):
    """With dropout and a real learning rate. The toy world needs no larger model."""
    recipe, take_step = write_world(tmp_path), Loop.take_step
    settings = {
        "out": tmp_path / "run",
        "device": "auto",
        "precision": precision,
        "mle.steps": 60,
        "mle.save_every": 10,
    }

    def stop(loop, number):
        if number > 10:
            raise KeyboardInterrupt
        take_step(loop, number)

    with monkeypatch.context() as patch, fresh_accelerator(), pytest.raises(KeyboardInterrupt):
        patch.setattr(Loop, "take_step", stop)
        train(recipe, settings)
    stopped = load_checkpoint(tmp_path / "run" / "mle" / "last").progress
    assert stopped["step"] == 10
    if precision == "auto":
        has_bf16 = device.type == "cuda" and torch.cuda.is_bf16_supported(including_emulation=False)
        precision = "bf16" if has_bf16 else "fp16" if device.type == "cuda" else "fp32"
    with fresh_accelerator():
        stage = device.run(lambda _: train(recipe, settings), precision)["mle"]
    last = load_checkpoint(stage / "last")
    assert last.progress["best"]["dev"] > 0.8
    assert last.captioner.network.output_bias.dtype == torch.float32
    if precision == "fp16":
        before, after = stopped["scaler"], last.progress["scaler"]
        # The scaler goes on from its saved state: it has counted 50 more good steps, or has come down further.
        assert after["_growth_tracker"] == before["_growth_tracker"] + 50 or after["scale"] < before["scale"]
