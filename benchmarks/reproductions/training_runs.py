"""Run a recipe, and keep its test captions, its training curve and its times."""

import json
import shutil
from pathlib import Path
from typing import Any

from benchmarks.common import machine
from capwap_eval._base.disk import write_atomically
from capwap_train._captioner.checkpoint import load_checkpoint
from capwap_train._loop.logs import read_log
from capwap_train._main import main as capwap_train
from capwap_train._recipe.reading import load_recipe
from capwap_train._recipe.schema import Recipe

FEATURES = ("--model", "facebook/dinov2-small", "--size", "168", "--grid", "4")
MADE_FIRST = {"conditional": "questions.jsonl", "syn": "captions.jsonl", "distil": "captions.jsonl"}


def command(*words: object) -> None:
    if status := capwap_train(list(map(str, words))):
        raise SystemExit(status)


def copy_recipes(results: Path, photos: Path, work: Path) -> None:
    shutil.copytree(results / "recipes", work, dirs_exist_ok=True)
    if not (work / "photos").exists():
        (work / "photos").symlink_to(photos.resolve())


def summary_of(stage: Path) -> dict[str, Any]:
    progress = load_checkpoint(stage / "last").progress
    summary = {"steps": progress["step"], "training_minutes": round(progress["seconds"] / 60, 1)}
    if stage.name in MADE_FIRST:
        made = stage / MADE_FIRST[stage.name]
        seconds = made.stat().st_mtime - (stage / "stage.json").stat().st_mtime
        summary |= {"generating_minutes": round(seconds / 60, 1), "generated": len(made.read_text().splitlines())}
    return summary | {
        "best_step": progress["best"]["step"],
        f"dev_{progress['best']['metric']}": progress["best"]["dev"],
    }


def run(name: str, work: Path, results: Path, seed: int | None = None, checkpoint: str = "best") -> None:
    """With a `seed`, the results are named after it too."""
    recipe = load_recipe(work / f"{name}.toml")
    assert isinstance(recipe, Recipe) and recipe.out and recipe.data.dev_captions
    command("run", work / f"{name}.toml", "--set", f"seed={seed or 0}")
    name += "" if seed is None else f"-{seed}"
    stages = [recipe.out / stage for stage in recipe.stages]
    lines = [
        {"stage": stage.name}
        | {key: float(f"{value:.4g}") if isinstance(value, float) else value for key, value in line.items()}
        for stage in stages
        for line in read_log(stage)
    ]
    write_atomically(results / "curves" / f"{name}.jsonl", (json.dumps(line) + "\n" for line in lines))
    if recipe.stages[-1] not in ("conditional", "matching"):
        only = recipe.data.dev_captions.with_name("captions_test.json")
        out = results / f"{name}.json"
        command("caption", stages[-1] / checkpoint, work / "features", "--only", only, "--out", out)
    path = results / "runs.json"
    kept = json.loads(path.read_text()) if path.exists() else {"machine": machine(), "runs": {}}
    elsewhere = {} if kept["machine"] == machine() else {"machine": machine()}
    kept["runs"][name] = {stage.name: summary_of(stage) for stage in stages} | elsewhere
    write_atomically(path, [json.dumps(kept, indent=2), "\n"])


def curve(results: Path, name: str, stage: str, key: str) -> tuple[list[int], list[float]]:
    """The steps and the values of one measure."""
    lines = map(json.loads, (results / "curves" / f"{name}.jsonl").read_text(encoding="utf-8").splitlines())
    kept = [line for line in lines if line["stage"] == stage and key in line]
    return [line["step"] for line in kept], [line[key] for line in kept]
