"""A tiny random vision-language model, drawn pictures, and a recipe that tunes the one on the others."""

import json

from benchmarks.reproductions.drawings import write_annotations, write_pictures
from capwap_eval import metric
from capwap_train import train
from gpu.world import fresh_accelerator
from tiny_chat_models import save_chat_model

RECIPE = """
extends = "vlm"
device = "cpu"
reward = { early_letters = 1.0, answer_present = 0.1 }
data = { images = "photos", questions = "colours_train.jsonl", references = "captions_train.json" }
policy = { model = "model", prompt = "Say <end> it.", max_tokens = 8 }
lora = { rank = 4 }
report = { metrics = ["early_letters", "answer_present"] }

[grpo]
steps = 4
images_per_step = 2
candidates = 8
learning_rate = 0.02
warmup_steps = 2
log_every = 1
save_every = 2
evaluate_every = 2
"""


def early_letters(caption):
    """A reward that a model of random letters can learn in a few steps."""
    return sum(each in "abcdefghijklm" for each in caption) / 8


def write_world(folder, kind="idefics3"):
    write_pictures(folder / "photos", write_annotations(folder, {"train": 12, "dev": 3, "test": 3}))
    save_chat_model(folder / "model", kind)
    (folder / "recipe.toml").write_text(RECIPE)
    return folder / "recipe.toml"


def tune(recipe, out, settings=None):
    metric("early_letters")(early_letters)
    with fresh_accelerator():
        return train(recipe, {"out": out, **(settings or {})})["vlm"]


def logged(out, name):
    lines = map(json.loads, (out / "log.jsonl").read_text().splitlines())
    return {each["step"]: each[name] for each in lines if name in each}
