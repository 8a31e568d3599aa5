"""The losses against the paper's equations, and what they learn."""

import itertools
import json
import math

import numpy as np
import pytest
import torch

from capwap_train import train
from capwap_train._captioner.captioner import ARCHITECTURES, Prompt
from capwap_train._captioner.checkpoint import load_checkpoint
from capwap_train._captioner.vocabulary import END, SPECIALS
from capwap_train._features.store import Features
from capwap_train._recipe.reading import BUILT_IN, load_recipe
from capwap_train._stages.adversarial import AdversarialBatch, AdversarialTask, generator_loss
from toy import log_of, random_captioner, random_regions

A, B, C = range(len(SPECIALS), len(SPECIALS) + 3)
TRUE = [[[A, B, END], [C, END]], [[B, B, A, END]]]
GENERATED = [[[B, END], [A, C, C, END]], [[END], [C, A, END]]]
IMAGES = [Prompt(random_regions(np.random.default_rng(seed), 3)) for seed in range(2)]
GAMMA = 0.9


def task_for(method, architecture="up-down", **keys):
    keys = {"gamma": GAMMA, "batch_size": 2, **keys}
    settings = load_recipe(method, {f"adversarial.{key}": value for key, value in keys.items()}).adversarial
    task = AdversarialTask(random_captioner(words="abc", architecture=architecture), None, settings)
    with torch.no_grad():
        for parameter in task.discriminator.parameters():
            parameter.add_(0.1 * torch.randn_like(parameter))
    return task


def loss_of(task):
    targets = task.captioner.targets
    mismatched = targets(IMAGES[::-1], TRUE) if task.settings.mismatched_weight else None
    return task(AdversarialBatch(targets(IMAGES, TRUE), targets(IMAGES, GENERATED), mismatched, None))


def gradient(loss, module):
    trained = [each for each in module.parameters() if each.requires_grad]
    found = torch.autograd.grad(loss, trained, retain_graph=True, materialize_grads=True)
    return torch.cat([each.flatten() for each in found])


def assert_same_gradient(found, expected, module):
    found, expected = gradient(found, module), gradient(expected, module)
    assert expected.norm() > 0.01
    assert (found - expected).norm() < 1e-4 * expected.norm()


def word_by_word(task, image, caption):
    """The policy, g, h and the likelihood in g at each word, each from a pass of its own over the words before it."""
    discriminator = task.discriminator
    for length, word in enumerate(caption):
        targets = task.captioner.targets([image], [[[*caption[:length], END]]])
        state = discriminator.network.read(targets.prompts, targets.tokens, targets.owners)[-1]
        likelihood = discriminator.network.logits(state).log_softmax(-1)[word]
        head = discriminator.head(discriminator.network.output_norm(state))
        yield task.captioner.log_probabilities(targets)[-1, word].exp(), likelihood + head[0], head[-1], likelihood


def policy_and_f(task, image, caption):
    policy, g, h, _ = zip(*word_by_word(task, image, caption), strict=True)
    return [(policy[t], g[t] + GAMMA * (*h, 0)[t + 1] - h[t]) for t in range(len(caption))]  # equation 3


def mean_over(groups, term):
    """Of a caption's term, over each image's captions and then over the images."""
    return (
        sum(term(image, each) / len(group) for image, group in zip(IMAGES, groups, strict=True) for each in group) / 2
    )


def mean_over_words(task, groups, term):
    return mean_over(groups, lambda *caption: sum(term(*each) for each in policy_and_f(task, *caption)))


def equation_5(task):
    def d(policy, f):
        return f.exp() / (f.exp() + policy)  # equations 1 and 2

    true = mean_over_words(task, TRUE, lambda *word: -d(*word).log())
    return true + mean_over_words(task, GENERATED, lambda *word: -(1 - d(*word)).log())


@pytest.mark.parametrize("architecture", ARCHITECTURES)
def test_the_discriminators_gradient_is_that_of_equation_5(architecture):
    task = task_for("rairl", architecture)
    assert_same_gradient(loss_of(task), equation_5(task), task.discriminator)


@pytest.mark.parametrize(("constant", "conditional"), list(itertools.product([True, False], repeat=2)))
def test_the_generators_gradient_is_that_of_equations_8_10_and_11(constant, conditional):
    task = task_for("rairl", constant_term=constant, conditional_term=conditional)

    def term(policy, f):
        """Its gradient is -(f - log policy - 1) / policy times the policy's; the constant term takes away the 1."""
        return -((f - policy.log() - int(not constant)) / policy).detach() * policy

    expected = mean_over_words(task, GENERATED, term) + conditional * mean_over_words(task, TRUE, term)
    assert_same_gradient(loss_of(task), expected, task.network)


@pytest.mark.parametrize("constant", [True, False])
def test_over_all_first_words_the_gradient_is_that_of_equation_7_with_or_without_the_constant(constant):
    task, total, exact = task_for("airl", constant_term=constant), 0, 0
    for word in (A, B, C, END):
        targets = task.captioner.targets(IMAGES[:1], [[[word]]])
        output = task.discriminate(AdversarialBatch(targets, targets, None, None))[1]
        [(policy, f)] = policy_and_f(task, IMAGES[0], [word])
        total += policy.detach() * generator_loss(output, output, task.settings)
        exact -= policy * (f.detach() - policy.log())
    assert_same_gradient(total, exact, task.network)


def test_with_mle_the_cross_entropy_replaces_the_conditional_term():
    task = task_for("rairl-mle")
    adversarial = mean_over_words(task, GENERATED, lambda policy, f: -(f - policy.log()).detach() * policy.log())
    expected = adversarial + mean_over_words(task, TRUE, lambda policy, _: -policy.log())
    assert_same_gradient(loss_of(task), expected, task.network)


def test_the_gans_gradients_are_those_of_table_12():
    task = task_for("gan")

    def d(*caption):
        return list(word_by_word(task, *caption))[-1][2].sigmoid()

    def log_policy(*caption):
        return sum(policy.log() for policy, *_ in word_by_word(task, *caption))

    judging = mean_over(TRUE, lambda *each: -d(*each).log()) + mean_over(GENERATED, lambda *each: -(1 - d(*each)).log())
    assert_same_gradient(loss_of(task), judging, task.discriminator)
    fooling = mean_over(GENERATED, lambda *each: -d(*each).detach() * log_policy(*each))
    assert_same_gradient(loss_of(task), fooling, task.network)


def test_mismatched_captions_add_a_logistic_loss_on_the_rewards_so_far():
    task = task_for("rairl-mismatched", mismatched_weight=0.5)

    def term(image, caption):
        other = IMAGES[image is IMAGES[0]]
        own, wrong, blind = (
            torch.stack([word[3] for word in word_by_word(task, each, caption)])
            for each in (image, other, Prompt(None))
        )
        is_right, is_wrong = (own - blind).cumsum(0).sigmoid(), 1 - (wrong - blind).cumsum(0).sigmoid()
        return -(is_right.log() + is_wrong.log() + blind).sum()

    assert_same_gradient(loss_of(task), equation_5(task) + 0.5 * mean_over(TRUE, term), task.discriminator)


@pytest.mark.parametrize("architecture", ARCHITECTURES)
@pytest.mark.parametrize("method", ["gan", "airl"])
def test_every_parameter_gets_a_gradient_as_several_processes_require(method, architecture):
    task = task_for(method, architecture)
    loss_of(task).backward()
    assert [name for name, each in task.named_parameters() if each.requires_grad and each.grad is None] == []


def test_a_gan_counts_mismatched_captions_as_false():
    plain, task = task_for("gan"), task_for("gan", mismatched_weight=0.5)

    def term(image, caption):
        return -(1 - list(word_by_word(task, IMAGES[image is IMAGES[0]], caption))[-1][2].sigmoid()).log()

    plain.discriminator = task.discriminator
    assert_same_gradient(loss_of(task), loss_of(plain) + 0.5 * mean_over(TRUE, term), task.discriminator)


LANGUAGE = {
    "1": {"a b": 4 / 8, "a": 2 / 8, "b c": 1 / 8, "c a b": 1 / 8},
    "2": {"c": 5 / 8, "a c": 2 / 8, "b b": 1 / 8},
}


def distance_from_the_language(captioner, features):
    """Total variation, for the worse of the two images."""
    distances = []
    for key, sentences in LANGUAGE.items():
        targets = captioner.targets([Prompt(features[key])], [list(map(captioner.tokens_of, sentences))])
        found = targets.sum_by_caption(targets.gather(captioner.log_probabilities(targets))).exp().tolist()
        distances.append(1 - sum(map(min, found, sentences.values())))
    return max(distances)


@pytest.mark.slow
def test_rairl_approaches_a_known_language_with_the_discriminator_near_a_half(recipe, tmp_path):
    captions = {
        key: [text for text, share in each.items() for _ in range(int(8 * share))] for key, each in LANGUAGE.items()
    }
    (tmp_path / "language.json").write_text(json.dumps(captions))
    settings = {f"data.{key}": tmp_path / "language.json" for key in ("captions", "dev_captions")}
    settings |= {"out": tmp_path / "out", "stages": ["mle", "adversarial"], "decoding.max_length": 4, "model.layers": 1}
    settings |= {"mle.steps": 1, "mle.learning_rate": 1e-9, "vocabulary.min_count": 99}  # so it starts from nothing
    own = {"steps": 400, "batch_size": 8, "captions_per_image": 8, "evaluate_every": 400, "save_every": 400}
    own |= {"learning_rate": 6e-3, "discriminator_learning_rate": 3e-3}
    stages = train(recipe, settings | {f"adversarial.{key}": value for key, value in own.items()})
    features = Features(recipe.parent / "features")
    before, after = (load_checkpoint(stages[name] / "last").captioner for name in ("mle", "adversarial"))
    after.network.eval()
    assert distance_from_the_language(before, features) > 0.9
    assert distance_from_the_language(after, features) < 0.07
    lines = [line for line in log_of(stages["adversarial"]) if "loss" in line]
    assert max(line["discriminator/true"] - line["discriminator/generated"] for line in lines) > 0.08
    assert [lines[-1][f"discriminator/{name}"] for name in ("true", "generated")] == pytest.approx([0.5, 0.5], abs=0.03)
    entropy = sum(-share * math.log(share) for each in LANGUAGE.values() for share in each.values())
    tokens = sum(share * (len(text.split()) + 1) for each in LANGUAGE.values() for text, share in each.items())
    assert lines[-1]["surprise/true"] == pytest.approx(entropy / tokens, abs=0.03)


@pytest.fixture(scope="module", params=ARCHITECTURES)
def start(request, recipe, tmp_path_factory):
    settings = {"out": tmp_path_factory.mktemp("start"), "model.architecture": request.param, "mle.steps": 80}
    return train(recipe, settings | {"mle.learning_rate": 1e-2})["mle"]


@pytest.mark.slow
def test_each_architecture_learns(start):
    assert load_checkpoint(start).progress["best"]["dev"] > 0.9


@pytest.mark.slow
@pytest.mark.parametrize(
    "method", ["self-critical", "gan", "airl", "rairl", "rairl-mle", "rairl-rl", "rairl-mismatched"]
)
def test_every_method_trains_every_architecture(recipe, start, method, tmp_path):
    (tmp_path / "method.toml").write_text(f"extends = {json.dumps([str(recipe), method])}")
    name = load_recipe(BUILT_IN[method]).stages[-1]
    settings = {"out": tmp_path / "out", "start": start, "stages": [name], f"{name}.steps": 3}
    settings |= {"rl.reward": "bleu_1", "rl.select": "bleu_1"}
    stage = train(tmp_path / "method.toml", settings)[name]
    before, after, line = load_checkpoint(start), load_checkpoint(stage / "last"), log_of(stage)[-2]
    assert not torch.equal(before.captioner.network.token.weight, after.captioner.network.token.weight)
    assert ("reward/bleu_1" in line) == (method in ("self-critical", "rairl-rl"))
    if name == "adversarial":
        assert after.discriminator.head.weight.any()
        assert 0.4 < line["discriminator/generated"] < line["discriminator/true"] + 0.05 < 0.65


def test_a_change_to_the_added_rl_loss_is_other_work(recipe, mle, tmp_path):
    settings = {"out": tmp_path, "start": mle, "stages": ["adversarial"], "adversarial.rl_weight": 1.0}
    train(recipe, settings)
    train(recipe, settings | {"rl.steps": 7})
    with pytest.raises(ValueError, match=r"rl\.candidates has changed"):
        train(recipe, settings | {"rl.candidates": 4})
