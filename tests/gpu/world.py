"""Drawn pictures, their features from a random image model, and captioners that were briefly trained on the CPU."""

import functools
import gc
from contextlib import contextmanager
from unittest import mock

from accelerate.state import AcceleratorState, GradientState

from benchmarks.reproductions.drawings import write_annotations, write_pictures
from capwap_train import train
from capwap_train._main import main
from gpu.random_models import save_tokenizer

RECIPE = """
extends = "paper"
device = "cpu"
precision = "fp32"
model = { dropout = 0.0 }  # a GPU draws other masks than a CPU
decoding = { max_length = 12 }

[data]
features = "features"
captions = "captions_train.json"
dev_captions = "captions_dev.json"
questions = "colours_train.jsonl"
dev_questions = "colours_dev.jsonl"
text = "text.txt"
"""
TINY = {"model.layers": 2, "model.width": 32, "model.heads": 2, "model.feed_forward": 64}


@contextmanager
def fresh_accelerator():
    """Accelerate fixes the device and the precision once for a process. This is how its own tests undo that."""

    def reset():
        AcceleratorState._reset_state(reset_partial_state=True)
        GradientState._reset_state()

    reset()
    gc.freeze()  # Accelerate collects garbage after each stage, which takes longer than a tiny stage does
    try:
        yield
    finally:
        gc.unfreeze()
        reset()


def store_features(photos, out, model, *flags):
    with mock.patch("capwap_train._main.keep_freed_memory"):  # which would last for the process
        assert main(list(map(str, ["features", photos, "--out", out, "--model", model, *flags]))) == 0
    return out


class World:
    def __init__(self, folder, models):
        self.folder, self.models, self.photos = folder, models, folder / "photos"
        self.drawings = write_annotations(folder, {"train": 12, "dev": 12})
        write_pictures(self.photos, self.drawings)
        (folder / "text.txt").write_text("A red wall is near a circle. There is a blue square.")
        (folder / "recipe.toml").write_text(RECIPE)
        self.size = () if models.real_sizes else ("--size", 56)
        self._starts = {}

    @functools.cached_property
    def features(self):
        return store_features(self.photos, self.folder / "features", self.models["grid"], "--device", "cpu", *self.size)

    def train(self, settings):
        with fresh_accelerator():
            return train(self.folder / "recipe.toml", {"data.features": self.features, **settings})

    def start(self, architecture):
        """The CapWAP paper's Transformer, or one of the rAIRL paper's recurrent captioners."""
        if architecture not in self._starts:
            pieces, real = self.folder / f"{architecture}-pieces", self.models.real_sizes
            save_tokenizer(pieces, self.models.vocabulary_size(30_522 if architecture == "transformer" else 10_000))
            settings = {"out": self.folder / architecture, "stages": ["mle"], "vocabulary.pieces": str(pieces)}
            settings |= {"model.architecture": architecture, **({} if real else TINY), "mle.select": "bleu_1"}
            settings |= {"mle.steps": 30, "mle.batch_size": 6, "mle.learning_rate": 1e-3 if real else 3e-2}
            self._starts[architecture] = self.train(settings)["mle"]
        return self._starts[architecture]

    @functools.cached_property
    def discriminator(self):
        """A checkpoint with a learned reward."""
        settings = {"out": self.folder / "learned", "start": self.start("up-down"), "stages": ["adversarial"]}
        own = {"steps": 3, "batch_size": 4, "select": "bleu_1", "discriminator_learning_rate": 1e-3}
        return self.train(settings | {f"adversarial.{key}": value for key, value in own.items()})["adversarial"]
