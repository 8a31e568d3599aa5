"""The toy world of benchmarks/reproductions/drawings.py with features that spell it out, and tiny captioners."""

import json

import numpy as np
import torch

from benchmarks.reproductions.drawings import COLOURS, SHAPES, write_annotations
from capwap_train._captioner.captioner import Captioner, Prompt
from capwap_train._captioner.vocabulary import SPECIALS, Vocabulary
from capwap_train._features.store import Regions, writing
from capwap_train._recipe.schema import Decoding, Model

WIDTH = 8
SOURCE = {"kind": "bottom-up"}
RECIPE = """
extends = "smoke"
device = "cpu"
stages = ["mle"]

[data]
features = "features"
captions = "captions_train.json"
dev_captions = "captions_dev.json"
questions = "colours_train.jsonl"
dev_questions = "colours_dev.jsonl"

[model]
layers = 2

[mle]
steps = 120
batch_size = 12
learning_rate = 5e-3
select = "bleu_1"

[syn]
select = "answer_present"

[adversarial]
select = "bleu_1"

[rl]
reward = "answer_present"
select = "answer_present"
steps = 30
batch_size = 12
temperature = 1.0
learning_rate = 1e-3
"""


def write_world(folder):
    drawings = write_annotations(folder, {"train": 48, "dev": 36})
    with writing(folder / "features", WIDTH, SOURCE) as store:
        for each in drawings:
            vectors = np.eye(WIDTH)[[SHAPES.index(each.shape), len(SHAPES) + COLOURS.index(each.colour)]]
            store.append([(str(each.image_id), 0, Regions(vectors, np.tile([0, 0, 1, 1], (2, 1))))])
    (folder / "recipe.toml").write_text(RECIPE)
    return folder / "recipe.toml"


def random_regions(rng, count):
    return Regions(rng.normal(size=(count, WIDTH)).astype(np.float16), rng.random((count, 4), np.float32))


def random_captioner(seed=0, words="abcdef", max_length=6, sharpness=1.0, architecture="transformer"):
    torch.manual_seed(seed)
    size = Model(architecture=architecture, layers=2, width=16, heads=2, feed_forward=24, regions=5, dropout=0.0)
    decoding = Decoding(beams=3, length_penalty=0.6, max_length=max_length)
    captioner = Captioner(size, decoding, Vocabulary([*SPECIALS, *words]), WIDTH, SOURCE)
    with torch.no_grad():  # fresh biases are 0 and fresh norms are 1, which would hide their loss
        for parameter in captioner.network.parameters():
            parameter.add_(0.3 * torch.randn_like(parameter))
        captioner.network.output_norm.weight.mul_(sharpness)
    captioner.network.eval()
    return captioner


def mixed_prompts(seed=0):
    """With more regions than the model takes and fewer, with a question, and with no image."""
    rng, word = np.random.default_rng(seed), len(SPECIALS)
    return [
        Prompt(random_regions(rng, 7)),
        Prompt(random_regions(rng, 2), [word, word + 1, word], [word + 2]),
        Prompt(None, [word + 1], [word, word + 2]),
        Prompt(random_regions(rng, 1), [], [word + 1]),
    ]


def log_of(stage):
    return [json.loads(line) for line in (stage / "log.jsonl").read_text().splitlines()]


def weights_of(checkpoint):
    [path] = checkpoint.glob("*.safetensors")
    return path.read_bytes()
