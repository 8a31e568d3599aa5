"""Tune SmolVLM-256M on `detailed` over the training photographs, and for fewer steps on `qa_f1` alone.

    python -m benchmarks.reproductions.vlm DATA_FOLDER WORK_FOLDER [--only prompts | detailed | qa_f1 | table]

It reads `photos`, and pools its three question sets. Every part resumes where it stopped.
"""

import argparse
import json
import warnings
from pathlib import Path
from typing import Any

import numpy as np
from more_itertools import divide, flatten, map_reduce

from benchmarks.agreement.audit import questions
from benchmarks.common import ROOT, kept, record
from benchmarks.reproductions.capwap_runs import TARGETS
from capwap_eval import CapwapWarning, Report, score
from capwap_eval._base.ids import image_key
from capwap_eval._base.records import write_records
from capwap_eval._models.chat.local_network import ROLE
from capwap_eval._models.files import find_model
from capwap_eval.toolkit import load_annotations, load_captions
from capwap_train import train
from capwap_train._loop.distributed import Distributed
from capwap_train._loop.logs import read_log
from capwap_train._main import keep_freed_memory
from capwap_train._recipe.reading import load_recipe
from capwap_train._recipe.vlm_schema import VlmRecipe
from capwap_train._vlm.data import load_splits
from capwap_train._vlm.policy import Policy

RESULTS = ROOT / "benchmarks/results/vlm"
PROMPTS = (
    "Describe this image in detail, in one paragraph of plain sentences. Say only what can be seen.",
    "Describe this image.",
    "Describe the image in a few short sentences: who or what is there, the colours, what is happening, and where.",
    "Write a short caption for this image.",
)
FEWEST_QUESTIONS, RESAMPLES = 4, 5000


def data_settings(photos: Path, work: Path) -> dict[str, Any]:
    """A short run sees few images, and learns most from those that have several questions."""
    asked = map_reduce(questions(photos, "train"), lambda each: str(each["image_id"]))
    asked = {key: own for key, own in asked.items() if len(own) >= FEWEST_QUESTIONS}
    references = load_annotations("references", photos / "captions_train.json").items()
    write_records(work / "questions.jsonl", flatten(asked.values()))
    write_records(
        work / "references.jsonl", ({"image_id": x, "references": own} for x, own in references if str(x) in asked)
    )
    settings: dict[str, Any] = {"data.images": photos / "images", "data.objects": photos / "objects.json"}
    settings |= {f"data.{name}": work / f"{name}.jsonl" for name in ("questions", "references")}
    for split in ("dev", "test"):
        settings[f"data.{split}_questions"] = [photos / f"{each}_{split}.jsonl" for each in TARGETS]
        settings[f"data.{split}_references"] = photos / f"captions_{split}.json"
    return settings


def prompt_margins(settings: dict[str, Any], work: Path) -> dict[str, list[float]]:
    """Each prompt's F1 on dev, its shuffled control, and its length, before any tuning."""
    recipe = load_recipe(RESULTS / "detailed.toml", settings | {"data.dev_images": 64, "grpo.select": {}})
    assert isinstance(recipe, VlmRecipe)
    dev, found = load_splits(recipe, "the recipe")["dev"], {}
    policy = Policy(recipe, find_model(recipe.policy.model, role=ROLE), work / "detailed", Distributed("cpu", "fp32"))
    for prompt in PROMPTS:
        policy.settings = recipe.policy.model_copy(update={"prompt": prompt})
        ids, texts = list(dev.pictures), policy.write(list(dev.pictures.values()))
        own, other = (
            score(dict(zip(keys, texts, strict=True)), dev.tables["qa_pairs"], metrics=["qa_f1", "length"])
            for keys in (ids, [*ids[1:], ids[0]])
        )
        found[prompt] = np.round([own["qa_f1"], other["qa_f1"], own["length"]], 4).tolist()
        print(prompt, found[prompt], texts[:3], flush=True)
    return found


def gain_in_margin(folder: Path) -> list[float]:
    """With its 95% interval, by a bootstrap over the images whose questions are asked."""
    sums: dict[str, list[float]] = {}
    for name, sign in (("after", 1), ("after.shuffled", -1), ("before", -1), ("before.shuffled", 1)):
        for each in Report.load(folder / f"{name}.report.json").evidence("qa_f1"):
            own = sums.setdefault(image_key(each["image_id"]), [0, 0])
            own[0], own[1] = own[0] + sign * each["score"], own[1] + (name == "after")
    rows = np.array(list(sums.values()))
    drawn = rows[np.random.default_rng(0).integers(len(rows), size=(RESAMPLES, len(rows)))].sum(1)
    figures = [rows[:, 0].sum() / rows[:, 1].sum(), *np.percentile(drawn[:, 0] / drawn[:, 1], [2.5, 97.5])]
    return [round(float(each), 4) for each in figures]


def figures_of(run: Path) -> dict[str, Any]:
    lines = list(read_log(run))
    timed = [each for each in lines if "seconds/step" in each]
    return dict(json.loads((run / "report/summary.json").read_text(encoding="utf-8"))) | {
        "gain_in_margin": gain_in_margin(run / "report"),
        "steps": timed[-1]["step"],
        "seconds_a_step": {
            name: round(np.mean([x[f"seconds/{name}"] for x in timed]), 1) for name in ("step", "reward")
        },
        "by_quarter": {
            key: [round(np.mean([x[key] for x in part]), 3) for part in divide(4, timed)]
            for key in timed[-1]
            if key.startswith("reward") or key == "cut_off"
        },
        "dev_by_step": {each["step"]: round(each["dev/reward"], 4) for each in lines if "dev/reward" in each},
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("work", type=Path)
    parser.add_argument("--only", choices=("prompts", "detailed", "qa_f1", "table"))
    data, work, only = vars(parser.parse_args()).values()
    keep_freed_memory()
    warnings.simplefilter("ignore", CapwapWarning)
    settings, runs = data_settings(data / "photos", work), ("detailed", "qa_f1")
    prompts = kept(work / "prompts.json", prompt_margins, settings, work)
    settings["policy.prompt"] = max(prompts, key=lambda each: prompts[each][0] - prompts[each][1])
    for name in runs:
        if only in (None, name):
            train(RESULTS / f"{name}.toml", settings | {"out": work / name})
    if only in (None, "table"):
        for name, run, side in (
            ("before", "detailed", "before"),
            ("after", "detailed", "after"),
            ("qa_f1", "qa_f1", "after"),
        ):
            captions = load_captions(work / run / f"report/{side}.json")
            write_records(
                RESULTS / f"{name}.json", [{"image_id": int(image_key(key)), "caption": text} for key, text in captions]
            )
        record({"prompts_on_dev": prompts, **{name: figures_of(work / name) for name in runs}})


if __name__ == "__main__":
    main()
