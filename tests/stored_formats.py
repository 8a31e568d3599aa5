"""Builds a checkpoint and a feature folder around stored JSON, without the code that writes them."""

import hashlib
import json
import shutil
import zlib

import numpy as np
from safetensors.numpy import save

from capwap_train._captioner.captioner import Prompt
from capwap_train._captioner.checkpoint import load_checkpoint
from capwap_train._features.store import Features


def numbers(name, shape):
    return np.sin(np.arange(np.prod(shape)) ** 2 * 0.37 + zlib.crc32(name.encode()) % 100).reshape(shape).astype("<f4")


def build_stored(stored, folder):
    shutil.copytree(stored, folder, dirs_exist_ok=True)
    data = save(
        {name: numbers(name, shape) for name, shape in json.loads((stored / "shapes.json").read_text()).items()}
    )
    manifest = json.loads((stored / "checkpoint" / "checkpoint.json").read_text())
    manifest["weights"]["sha256"] = hashlib.sha256(data).hexdigest()
    (folder / "checkpoint" / manifest["weights"]["file"]).write_bytes(data)
    (folder / "checkpoint" / "checkpoint.json").write_text(json.dumps(manifest))
    count = sum(json.loads(line)["regions"] for line in (stored / "features" / "images.jsonl").read_text().splitlines())
    rows = zip(abs(numbers("boxes", (count, 4))), numbers("vectors", (count, 8)).astype("<f2"), strict=True)
    (folder / "features" / "regions.bin").write_bytes(
        b"".join(box.tobytes() + vector.tobytes() for box, vector in rows)
    )


def likelihoods(folder):
    """Of each word of one caption for each image, which any change to the network would move."""
    captioner = load_checkpoint(folder / "checkpoint").captioner
    encode = captioner.vocabulary.encode
    prompts = [Prompt(each, encode("a b"), encode("c")) for each in Features(folder / "features").values()]
    targets = captioner.targets(prompts, [[captioner.tokens_of("f e a")]] * len(prompts))
    return captioner.log_probabilities(targets).gather(1, targets.flat[:, None]).flatten().tolist()
