"""Where an RL step's time goes, and cached against uncached decoding. WORK is the folder of capwap_runs.py."""

import argparse
import statistics
import tempfile
import time
from pathlib import Path
from typing import Any

import torch

from benchmarks.common import record
from benchmarks.reproductions.capwap_runs import TARGETS
from benchmarks.speed.uncached import Uncached
from capwap_train import train
from capwap_train._captioner.captioner import Prompt
from capwap_train._captioner.checkpoint import load_checkpoint
from capwap_train._captioner.decoding import beam_search, sample
from capwap_train._features.store import Features
from capwap_train._loop.logs import read_log
from capwap_train._main import keep_freed_memory
from capwap_train._recipe.reading import load_recipe

IMAGES, ROUNDS, STEPS = 24, 3, 10
PARTS = ("decoding", "reward", "gradient")


def decoding(work: Path) -> dict[str, Any]:
    """The two take turns, and must give the same captions."""
    captioner, features = load_checkpoint(work / "vqa-rl" / "rl").captioner, Features(work / "features")
    prompts = captioner.stack([Prompt(features[key]) for key in list(features)[:IMAGES]])
    length, alpha = captioner.decoding.max_length, captioner.decoding.length_penalty
    uniforms = torch.rand(IMAGES, 6, length, generator=torch.Generator().manual_seed(0))

    def decode(network: Any, beams: int | None) -> Any:
        if beams is None:
            return sample(network, prompts, uniforms)
        return [found[0].tokens for found in beam_search(network, prompts, beams, length, alpha)]

    figures = {}
    for name, beams in {"beam_3": 3, "beam_16": 16, "6_samples": None}.items():
        seconds: list[list[float]] = [[], []]
        for _ in range(ROUNDS):
            found = []
            for network, times in zip((captioner.network.eval(), Uncached(captioner.network)), seconds, strict=True):
                start = time.perf_counter()
                found.append(decode(network, beams))
                times.append(time.perf_counter() - start)
        figures[name] = {
            "images_per_second": round(IMAGES / statistics.median(seconds[0]), 1),
            "times_uncached": round(statistics.median(slow / fast for fast, slow in zip(*seconds, strict=True)), 1),
            "same_captions": found[0] == found[1],
        }
    return figures


def profile(work: Path, settings: dict[str, Any]) -> dict[str, Any]:
    """From the trainer's own log, over the first steps on the first target."""
    with tempfile.TemporaryDirectory() as out:
        stage = train(
            work / f"{TARGETS[0]}-rl.toml", {"out": out, "rl.steps": STEPS, "rl.log_every": STEPS} | settings
        )["rl"]
        [line] = (each for each in read_log(stage) if "seconds/step" in each)
    shares = {part: round(line[f"seconds/{part}"] / line["seconds/step"], 2) for part in PARTS}
    return {
        "seconds": round(line["seconds/step"], 2),
        "images_per_second": round(line["examples_per_second"], 1),
        **shares,
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("work", type=Path)
    work = parser.parse_args().work
    keep_freed_memory()
    published = load_recipe("paper").model_dump()["rl"]
    paper = {f"rl.{key}": published[key] for key in ("rollouts", "candidates", "keep", "baseline")}
    steps = {"cpu_recipe": profile(work, {}), "paper_rollouts": profile(work, paper)}
    record({"rl_step": steps, "decoding": decoding(work)})


if __name__ == "__main__":
    main()
