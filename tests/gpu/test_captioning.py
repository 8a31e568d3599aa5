"""Image features, and what a trained checkpoint does with them."""

import shutil

import numpy as np
import pytest

from capwap_train import caption, diagnose
from capwap_train._features.store import Features
from gpu.harness import on_cpu
from gpu.random_models import sentences
from gpu.world import store_features

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("model", ["grid", "detector"])
def test_features(device, models, world, tmp_path, model):
    (photos := tmp_path / "photos").mkdir()
    for number in range(1, 10 if model == "grid" else 3):
        shutil.copy(world.photos / f"{number}.png", photos)
    folder, flags = models[model], [*world.size, *(["--regions", 100] if model == "detector" else [])]

    def features(name):
        stored = Features(store_features(photos, tmp_path / name, folder, "--device", name, *flags)).values()
        arrays = np.array([each.vectors for each in stored]), np.array([each.boxes for each in stored])
        # A random detector is about as sure of every object, so rounding decides their order.
        return [np.sort(each, axis=1) for each in arrays] if model == "detector" else arrays

    for label, found, expected in zip(("vectors", "boxes"), device.run(features), on_cpu(features), strict=True):
        device.assert_close(label, found, expected, "tf32")


@pytest.mark.parametrize(("architecture", "source"), [("transformer", "features"), ("up-down", "photos")])
def test_caption(device, models, world, architecture, source):
    checkpoint, images = world.start(architecture), getattr(world, source)

    def captions(name):
        return caption(checkpoint, images, model=models["grid"], device=name)

    found, expected = device.run(captions), on_cpu(captions)
    assert all(len(each["caption"].split()) > 2 for each in expected)
    device.assert_mostly_equal("captions", found, expected, "tf32" if source == "photos" else "fp32")


def test_diagnose(device, world):
    checkpoint = world.discriminator
    captions = {each.image_id: f"A {each.shape} {sentences(1, each.image_id)[0]}" for each in world.drawings}

    def diagnoses(name):
        return diagnose(checkpoint, world.features, captions, device=name)

    both = device.run(diagnoses), on_cpu(diagnoses)
    assert all(each["drop"] is not None for each in both[1])
    device.assert_close("word rewards", *([word["reward"] for each in own for word in each["words"]] for own in both))
    device.assert_mostly_equal("rewrites", *([(each["drop"], each["rewritten"]) for each in own] for own in both))
