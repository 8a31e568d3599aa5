"""The rAIRL paper's Tables 3 to 6 and 9 and its Figure 1, from the test captions of rairl_runs.py.

DATA/photos holds captions_{train,test}.json and objects.json. WORK holds the robust split.
"""

import argparse
import functools
import json
from collections import Counter
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from benchmarks.common import record, save_plot
from benchmarks.reproductions.capwap_judge import figure, read_captions, shown
from benchmarks.reproductions.rairl_runs import FOLDER, LABELS
from benchmarks.reproductions.training_runs import curve
from capwap_eval import Report, compare, score
from capwap_eval._base.tables import Table, as_markdown
from capwap_eval._inputs.annotations import load_annotations
from capwap_eval.toolkit import tokenize
from capwap_train._main import keep_freed_memory

METHODS = ("mle", "rl", "gan", "airl", "rairl")
CONTENT = {"cider": "CIDEr", "spice": "SPICE", "chair_s": "CHAIRs", "chair_i": "CHAIRi"}
DIVERSITY = {"vocabulary_coverage": "VC", "novel_sentences": "NS"}
GRAMMAR = {
    "grammar_errors": "Total",
    "grammar_redundancy": "Redundancy",
    "grammar_agreement": "Agreement",
    "grammar_article": "Article",
    "grammar_incomplete": "Incomplete",
}
STANDARD = {"bleu_4": "BLEU-4", "cider": "CIDEr", "spice": "SPICE"}
METRICS = [*{**CONTENT, **DIVERSITY, **GRAMMAR, **STANDARD}, "length"]
TABLES = {
    "Table 3": ((*METHODS, "rairl-mismatched", "gan-gentle", "airl-gentle"), CONTENT | DIVERSITY),
    "Table 4": (METHODS, GRAMMAR),
    "Table 5": (("no-constant", "no-conditional", "rairl"), CONTENT | DIVERSITY | {"grammar_errors": "GE"}),
    "Table 6": (("mle", "rairl-mle", "rl", "rairl-rl", "rairl"), STANDARD),
    "Table 9": (("mle", "rairl", "att2in-mle", "att2in-rairl", "robust-mle", "robust-rairl"), STANDARD),
}
CONTRASTS = [
    *(
        ("rairl", other)
        for other in ("mle", "gan", "airl", "gan-gentle", "airl-gentle", "no-constant", "no-conditional")
    ),
    *(("rl", "mle"), ("rairl-mle", "mle"), ("rairl-rl", "rl")),
    *((f"{kind}-rairl", f"{kind}-mle") for kind in ("att2in", "robust")),
]
COMPARED = ("cider", "spice", "chair_s", "novel_sentences", "grammar_errors")
LEAST_TRAINING_COUNT = 100
RATIOS = np.linspace(0, 2.4, 13)


def report_of(name: str, photos: Path, work: Path) -> Report:
    print(f"Scoring {name}", flush=True)
    split, captions = work / "robust" if name.startswith("robust") else photos, read_captions(FOLDER / f"{name}.json")
    labels = load_annotations("objects", photos / "objects.json").values
    return score(
        captions,
        references=split / "captions_test.json",
        train_captions=split / "captions_train.json",
        objects={key: labels.get(key, ()) for key in captions},
        metrics=METRICS,
    )


def differences(first: Report, second: Report) -> dict[str, Any]:
    compared = compare(first, second)
    return {
        key: {"value": round(each.difference, 4), "interval": each.interval, "p_value": each.p_value}
        for key, each in ((key, compared[key]) for key in COMPARED)
    }


def frequency_ratios(texts: Iterable[str], training: Mapping[str, int]) -> list[int]:
    """How many common training words fall in each band of their test frequency over their training frequency."""
    counts = Counter(word for text in texts for word in tokenize(text))
    scale = sum(training.values()) / counts.total()
    ratios = [scale * counts[word] / count for word, count in training.items() if count >= LEAST_TRAINING_COUNT]
    return list(np.histogram(np.minimum(ratios, RATIOS[-1]), RATIOS)[0].tolist())


def word_frequencies(photos: Path) -> dict[str, list[int]]:
    train, test = (
        load_annotations("references", photos / f"captions_{each}.json").values for each in ("train", "test")
    )
    training = Counter(word for texts in train.values() for text in texts for word in tokenize(text))
    texts = {LABELS[name]: list(read_captions(FOLDER / f"{name}.json").values()) for name in METHODS}
    return {
        label: frequency_ratios(each, training)
        for label, each in {"Human": [each[0] for each in test.values()], **texts}.items()
    }


def plot(frequencies: Mapping[str, list[int]]) -> None:
    drawing = Figure(figsize=(10, 3.8), layout="constrained")
    left, right = drawing.subplots(1, 2)
    colours = dict(zip(frequencies, ("black", "#999999", "#e69f00", "#009e73", "#d55e00", "#0072b2"), strict=True))
    for (label, counts), marker in zip(frequencies.items(), "osv^Dx", strict=True):
        left.plot(
            (RATIOS[1:] + RATIOS[:-1]) / 2, counts, color=colours[label], marker=marker, markersize=4, label=label
        )
    left.set(xlabel="Test frequency over training frequency (the last band: all above)", ylabel="Words")
    for name in ("gan", "airl", "rairl"):
        for kind, dashes in (("true", "-"), ("generated", "--")):
            steps, values = curve(FOLDER, name, "adversarial", f"discriminator/{kind}")
            right.plot(steps, values, dashes, color=colours[LABELS[name]], label=f"{LABELS[name]}, {kind}")
    right.set(xlabel="Step", ylabel="The discriminator's mean output", ylim=(0, 1))
    for axes in (left, right):
        axes.grid(alpha=0.3)
        axes.legend(frameon=False, ncols=3, fontsize="small", columnspacing=1, handlelength=1.6)
    save_plot(drawing, "rairl-plots")


def tables(figures: Mapping[str, Any]) -> list[Table]:
    """The paper's figure follows ours in brackets."""
    published = json.loads((FOLDER / "published.json").read_text(encoding="utf-8"))["captioners"]

    def cell(name: str, key: str) -> str:
        ours, theirs = figures["scores"][name][key], published.get(name, {}).get(key)
        text = shown(ours) if ours["interval"] else f"{ours['value'] * 100:.1f}"
        return text if theirs is None else f"{text} ({theirs})"

    found = [
        Table(title, ["Method", *keys.values()], [[LABELS[each], *(cell(each, key) for key in keys)] for each in names])
        for title, (names, keys) in TABLES.items()
    ]
    rows = [[pair, *map(shown, each.values())] for pair, each in figures["differences"].items()]
    return [*found, Table("Paired differences", ["Methods", *COMPARED], rows)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("work", type=Path)
    arguments = parser.parse_args()
    keep_freed_memory()
    photos = arguments.data / "photos"
    report = functools.cache(lambda name: report_of(name, photos, arguments.work))
    frequencies = word_frequencies(photos)
    figures = {
        "scores": {name: {key: figure(report(name), key) for key in METRICS} for name in LABELS},
        "differences": {f"{a} less {b}": differences(report(a), report(b)) for a, b in CONTRASTS},
        "word_frequencies": frequencies,
    }
    record(figures)
    plot(frequencies)
    print(as_markdown(tables(figures)))


if __name__ == "__main__":
    main()
