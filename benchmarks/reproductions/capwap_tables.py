"""The CapWAP paper's Tables 2, 4, 7 and 8, from the captions of capwap_runs.py, judged by the default reader.

DATA/photos holds captions_test.json, objects.json and {vqa,visual7w,cocoqa}_test.jsonl.
WORK keeps the reader's answers.
"""

import argparse
import functools
import json
from pathlib import Path
from typing import Any

from benchmarks.common import record
from benchmarks.reproductions.capwap_judge import Captions, Judged, contrast, figure, judge, read_captions, shown
from benchmarks.reproductions.capwap_runs import FOLDER, TARGETS
from capwap_eval import Report, compare, load_reader, score
from capwap_eval._base.disk import write_atomically
from capwap_eval._base.tables import Table, as_markdown
from capwap_eval._inputs.annotations import load_annotations
from capwap_eval._leaderboard.cache import SavedReader

METHODS = {"rl": "RL", "rl_syn": "RL+SYN"}
REWARDS = {
    "mle": "None (MLE)",
    "visual7w-supported": "Answer supported: qa_supported",
    "visual7w-rl_syn": "Answer most likely: qa_f1",
    "visual7w-present": "Answer present: answer_present",
    "visual7w-beams": "qa_f1, with the paper's rollouts",
}
STYLE = {
    "length": ("Words", 1),
    "adjective_rate": ("Adjectives, %", 100),
    "vocabulary_size": ("Vocabulary", 1),
    "grammar_errors": ("Grammar errors, %", 100),
    "dangling_endings": ("Dangling endings, %", 100),
    "chair_s": ("CHAIRs", 100),
    "cider": ("CIDEr", 100),
}


class SavedExtractiveReader(SavedReader):
    extractive = True


class Experiment:
    def __init__(self, photos: Path, work: Path) -> None:
        self.photos = photos
        self.references = load_annotations("references", photos / "captions_test.json").values
        self.fixed = json.loads((FOLDER / "fixed_search.json").read_text(encoding="utf-8"))
        self.reader = SavedExtractiveReader(load_reader(), work / "answers")  # type: ignore[arg-type]
        self.judged = functools.cache(self._judged)

    def captions(self, name: str) -> Captions:
        if name == "human":
            return {key: texts[0] for key, texts in self.references.items()}
        if name.endswith("-fixed"):
            return dict.fromkeys(self.references, self.fixed[name.removesuffix("-fixed")]["caption"])
        return read_captions(FOLDER / f"{name}.json")

    def _judged(self, name: str, target: str) -> Judged:
        print(f"Judging {name} on {target}", flush=True)
        return judge(self.captions(name), self.photos / f"{target}_test.jsonl", self.reader)

    def usefulness(self, name: str, target: str) -> dict[str, Any]:
        judged = self.judged(name, target)
        return {
            **{metric: figure(judged.report, metric) for metric in judged.report},
            "shuffled": figure(judged.shuffled, "qa_f1"),
            "margin": contrast([(judged, None)], less_shuffled=True),
        }

    def style(self, name: str) -> dict[str, Any]:
        report = self.style_report(name, list(STYLE))
        return {metric: figure(report, metric) for metric in STYLE}

    def style_report(self, name: str, metrics: list[str]) -> Report:
        """A human caption is compared with the image's other four."""
        references = {key: texts[name == "human" :] for key, texts in self.references.items()}
        objects = load_annotations("objects", self.photos / "objects.json").values
        known = {key: objects.get(key, ()) for key in references}
        return score(self.captions(name), references=references, objects=known, metrics=metrics)

    def gains(self) -> dict[str, Any]:
        """Of RL or RL+SYN, whichever had the higher dev F1, over MLE."""
        runs, gains, pairs = json.loads((FOLDER / "runs.json").read_text())["runs"], {}, {}
        for target in TARGETS:
            chosen = max((runs[f"{target}-{each}"]["rl"]["dev_qa_f1"], each) for each in METHODS)[1]
            ours, mle = self.judged(f"{target}-{chosen}", target), self.judged("mle", target)
            pairs[target] = [(ours, mle)]
            gains[target] = {"chosen": chosen, "p_value": compare(ours.report, mle.report)["qa_f1"].p_value}
        pairs["mean"] = [pair for each in pairs.values() for pair in each]
        return {
            name: gains.get(name, {}) | {"f1": contrast(each, False), "margin": contrast(each, True)}
            for name, each in pairs.items()
        }


def rows_of(target: str) -> dict[str, str]:
    trained = {f"{target}-{method}": label for method, label in METHODS.items()}
    return {"human": "Human", f"{target}-fixed": "Fixed caption", "mle": "MLE", **trained}


def label_of(name: str) -> str:
    target, _, method = name.partition("-")
    return f"{METHODS[method]} for {target}" if method else rows_of(target)[name]


def measure(experiment: Experiment) -> dict[str, Any]:
    trained = [f"{target}-{method}" for target in TARGETS for method in METHODS]
    transferred = ["mle", *(f"{target}-rl_syn" for target in TARGETS)]
    return {
        "reader": dict(experiment.reader.signature),
        "usefulness": {each: {name: experiment.usefulness(name, each) for name in rows_of(each)} for each in TARGETS},
        "gains": experiment.gains(),
        "transfer": {name: {each: experiment.usefulness(name, each) for each in TARGETS} for name in transferred},
        "ablations": {name: experiment.usefulness(name, "visual7w") for name in REWARDS},
        "style": {name: experiment.style(name) for name in ("human", "mle", *trained)},
    }


def tables(figures: dict[str, Any]) -> list[Table]:
    def table(title: str, labels: list[str], columns: list[str], rows: list[list[str]]) -> Table:
        return Table(title, [*labels, *columns], rows, columns)

    useful = [
        [
            target,
            label,
            *(shown(figures["usefulness"][target][name][key]) for key in ("qa_em", "qa_f1", "shuffled", "margin")),
        ]
        for target in TARGETS
        for name, label in rows_of(target).items()
    ]
    gains = [
        [
            name,
            METHODS.get(each.get("chosen"), ""),
            shown(each["f1"]),
            f"{each['p_value']:.4f}" if "p_value" in each else "",
            shown(each["margin"]),
        ]
        for name, each in figures["gains"].items()
    ]
    transfer = [
        [label_of(name), *(f"{shown(each['qa_f1'])} ({each['shuffled']['value'] * 100:.1f})" for each in row.values())]
        for name, row in figures["transfer"].items()
    ]
    ablations = [
        [REWARDS[name], *(shown(row[key]) for key in ("answer_present", "qa_em", "qa_f1", "shuffled"))]
        for name, row in figures["ablations"].items()
    ]
    style = [
        [label_of(name), *(shown(row[key], scale) for key, (_, scale) in STYLE.items())]
        for name, row in figures["style"].items()
    ]
    return [
        table("Table 2", ["Questions", "Captions"], ["EM", "F1", "F1, shuffled", "Margin"], useful),
        table("Gains over MLE", ["Questions", "Better on dev"], ["F1", "p", "Margin"], gains),
        table("Table 4", ["Captioner"], list(TARGETS), transfer),
        table("Table 7", ["Captioner"], [label for label, _ in STYLE.values()], style),
        table("Table 8", ["Reward"], ["Answer present", "EM", "F1", "F1, shuffled"], ablations),
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("work", type=Path)
    arguments = parser.parse_args()
    experiment = Experiment(arguments.data / "photos", arguments.work)
    figures = measure(experiment)
    record(figures)
    for target in TARGETS:
        records = (
            json.dumps({"image_id": int(key), "caption": text})
            for key, text in experiment.captions(f"{target}-fixed").items()
        )
        write_atomically(FOLDER / f"{target}-fixed.json", ["[\n", ",\n".join(records), "\n]\n"])
    print(as_markdown(tables(figures)))


if __name__ == "__main__":
    main()
