"""The captions of siglip_runs.py's captioners that train on a learned reward, against likelihood, and their curves.

DATA/photos holds captions_{train,test}.json and objects.json.
"""

import argparse
import functools
import json
from collections.abc import Mapping
from pathlib import Path
from statistics import fmean
from typing import Any

from matplotlib.figure import Figure

from benchmarks.common import ROOT, record, save_plot
from benchmarks.reproductions.capwap_judge import read_captions, shown
from benchmarks.reproductions.siglip_runs import FOLDER, SEEDS
from benchmarks.reproductions.training_runs import curve
from capwap_eval import Report, compare, score
from capwap_eval._base.disk import write_atomically
from capwap_eval._base.tables import Table, as_markdown
from capwap_eval._inputs.annotations import load_annotations
from capwap_train._main import keep_freed_memory

METRICS = ["cider", "bleu_4", "chair_s", "chair_i", "vocabulary_coverage", "novel_sentences", "grammar_errors"]
COMPARED = ("cider", "chair_s", "chair_i")
BASELINES = {f"matching-{seed}": f"baseline-{seed}" for seed in SEEDS} | {
    "paper-early-0": "early-mle-0",
    **{f"{name}-0": "baseline-0" for name in ("paper-converged", "mismatched", "self-critical", "distil-unranked")},
}
CURVES = {
    "paper-converged-0": ("adversarial", "rAIRL, converged start", "#0072b2", "o"),
    "paper-early-0": ("adversarial", "rAIRL, early start", "#d55e00", "s"),
    "early-mle-0": ("mle", "MLE, early start", "black", "^"),
}
BEST = ROOT / "benchmarks" / "results" / "rairl"


def report_of(name: str, photos: Path) -> Report:
    print(f"Scoring {name}", flush=True)
    captions, labels = (
        read_captions(FOLDER / f"{name}.json"),
        load_annotations("objects", photos / "objects.json").values,
    )
    return score(
        captions,
        references=photos / "captions_test.json",
        train_captions=photos / "captions_train.json",
        objects={key: labels.get(key, ()) for key in captions},
        metrics=METRICS,
    )


def differences(first: Report, second: Report) -> dict[str, Any]:
    compared = compare(first, second)
    return {
        key: {"value": round(each.difference, 4), "interval": each.interval, "p_value": each.p_value}
        for key, each in ((key, compared[key]) for key in COMPARED)
    }


def keep_the_best() -> int:
    """The pair of the seed whose baseline is the strongest on dev."""
    runs = json.loads((FOLDER / "runs.json").read_text(encoding="utf-8"))["runs"]
    seed = max(SEEDS, key=lambda each: runs[f"baseline-{each}"]["mle"]["dev_cider"])
    for name, copy in {"matching": "rairl-best", "baseline": "rairl-best-baseline"}.items():
        write_atomically(BEST / f"{copy}.json", [(FOLDER / f"{name}-{seed}.json").read_bytes()])
    return seed


def plot() -> None:
    drawing = Figure(figsize=(5, 3.4), layout="constrained")
    axes = drawing.subplots()
    for name, (stage, label, colour, marker) in CURVES.items():
        steps, values = curve(FOLDER, name, stage, "dev/cider")
        axes.plot(steps, [100 * each for each in values], color=colour, marker=marker, markersize=4, label=label)
    axes.set(xlabel="Step", ylabel="Dev CIDEr", ylim=(0, 115))
    axes.grid(alpha=0.3)
    axes.legend(frameon=False, fontsize="small", loc="upper center")
    save_plot(drawing, "rairl-plots")


def tables(figures: Mapping[str, Any]) -> list[Table]:
    scores = [[name, *(f"{100 * row[key]:.1f}" for key in METRICS)] for name, row in figures["scores"].items()]
    gaps = [[pair, *map(shown, each.values())] for pair, each in figures["differences"].items()]
    return [Table("Captions", ["Run", *METRICS], scores), Table("Paired differences", ["Runs", *COMPARED], gaps)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    photos = parser.parse_args().data / "photos"
    keep_freed_memory()
    report = functools.cache(lambda name: report_of(name, photos))
    names = dict.fromkeys(["mle-0", *BASELINES.values(), *BASELINES])
    scores = {name: {key: round(report(name)[key], 4) for key in METRICS} for name in names}
    for name in ("baseline", "matching"):
        scores[f"{name}, mean"] = {key: fmean(scores[f"{name}-{seed}"][key] for seed in SEEDS) for key in METRICS}
    gaps = {f"{name} less {other}": differences(report(name), report(other)) for name, other in BASELINES.items()}
    figures = {"best_seed": keep_the_best(), "scores": scores, "differences": gaps}
    record(figures)
    plot()
    print(as_markdown(tables(figures)))


if __name__ == "__main__":
    main()
