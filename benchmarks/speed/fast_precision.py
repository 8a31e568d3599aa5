"""`precision="fast"` against fp32: the speed, and how far the numbers move.

    python -m benchmarks.speed.fast_precision DATA WORK [--dev]

The two take turns on slices of the same work. With --dev, it makes only the short trials on which the method was
chosen, on the dev photographs. Every part resumes where it stopped.
"""

import argparse
import functools
import random
import time
import warnings
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from more_itertools import divide

from benchmarks.agreement.audit import questions, shares_of
from benchmarks.agreement.claims import shuffled
from benchmarks.common import kept, load_capvqa, record
from capwap_eval import CapwapWarning, Example, QAPair, audit, correlate, reward, score
from capwap_eval.toolkit import load_annotations, load_captions
from capwap_plugins.qa import answerable_questions

PRECISIONS = ("fp32", "fast")
SLICES, AUDITED, CANDIDATES = 6, 200, 4


def in_turns(job: Callable[[str, list[Any]], Sequence[float]], items: list[Any]) -> tuple[dict[str, Any], Any]:
    """The figures, and each precision's values. The first item only warms up."""
    seconds, values = dict.fromkeys(PRECISIONS, 0.0), {each: list[float]() for each in PRECISIONS}
    for precision in PRECISIONS:
        job(precision, items[:1])
    for part in map(list, divide(SLICES, items[1:])):
        for precision in PRECISIONS:
            start = time.perf_counter()
            values[precision] += job(precision, part)
            seconds[precision] += time.perf_counter() - start
    both = np.array(list(values.values()))
    figures = {
        "values": both.shape[1],
        "a_second": {each: round(both.shape[1] / seconds[each], 1) for each in PRECISIONS},
        "speed_up": round(seconds["fp32"] / seconds["fast"], 2),
        "means": both.mean(axis=1).round(4).tolist(),
        "mean_change": round(float(abs(both[0] - both[1]).mean()), 4),
        "correlation": round(float(np.corrcoef(both)[0, 1]), 4),
    }
    return figures, both


def reader(captions: dict[Any, str], asked: list[dict[str, Any]]) -> dict[str, Any]:
    """Only the questions that can score are read, as in `qa_f1`: those with a word of an answer in the caption."""
    pairs = [(captions[x["image_id"]], QAPair(x["question"], tuple(x["answers"]))) for x in asked]
    able = [(text, pair) for text, pair in pairs if answerable_questions(Example(text, 0, (pair,)))]
    able.sort(key=lambda each: len(each[0] + each[1].question))  # so that slices have the batches of a whole file

    def f1(precision: str, part: list[Any]) -> list[float]:
        report = score([x for x, _ in part], [[x] for _, x in part], metrics="qa_f1", precision=precision)
        return [row["qa_f1"] for row in report.per_caption]

    figures, both = in_turns(f1, able)
    same, means = round(float((both[0] == both[1]).mean()), 4), (both.sum(axis=1) / len(pairs)).round(4).tolist()
    return figures | {"same_f1": same, "questions": len(pairs), "qa_f1": means}


def per_caption(metric: str, captions: list[tuple[Any, str]], **inputs: Any) -> dict[str, Any]:
    def values(precision: str, part: list[Any]) -> list[float]:
        return [row[metric] for row in score(dict(part), metrics=metric, precision=precision, **inputs).per_caption]

    return in_turns(values, captions)[0]


def pictures(photos: Path, captions: list[tuple[Any, str]]) -> dict[str, Any]:
    files = {key: photos / "images" / f"{key:012}.jpg" for key, _ in captions}
    other = {key: files[theirs] for key, theirs in shuffled(list(files)).items()}
    figures = per_caption("image_match", captions, images=files)
    controls = (score(dict(captions[1:]), images=other, metrics="image_match", precision=x) for x in PRECISIONS)
    return figures | {"shuffled_means": [round(each["image_match"], 4) for each in controls]}


def grounded(photos: Path, split: str, steps: int) -> dict[str, Any]:
    """A step has 24 images, each with a few human captions as its candidates and the last as its reference."""
    human, asked = load_annotations("references", photos / f"captions_{split}.json"), questions(photos, split)
    references = {key: own[CANDIDATES:] for key, own in human.items()}
    rewards = {each: reward("grounded", asked, references=references, precision=each) for each in PRECISIONS}

    def values(precision: str, part: list[Any]) -> list[float]:
        texts, ids = zip(*((text, key) for key in part for text in human[key][:CANDIDATES]), strict=True)
        return rewards[precision](list(texts), list(ids))

    return in_turns(values, random.Random(0).sample(sorted({x["image_id"] for x in asked}), 1 + 24 * steps))[0]


def agreement(name: str, folder: Path, precision: str) -> float:
    found = correlate(name, data=folder, metrics="blend", precision=precision)
    return round(found["blend"][found.protocol["statistic"]] or 0, 4)


def audited(photos: Path, precision: str) -> dict[str, float]:
    inputs: dict[str, Any] = {"qa_pairs": questions(photos, "test"), "references": photos / "captions_test.json"}
    inputs |= {"train_questions": questions(photos, "train"), "train_captions": photos / "captions_train.json"}
    found = audit("grounded", limit=AUDITED, precision=precision, **inputs)
    return {attack: wins for attack, (wins, _) in shares_of(found)["grounded"].items()}


def on_dev(photos: Path) -> dict[str, tuple[Any, ...]]:
    human = load_annotations("references", photos / "captions_dev.json")
    firsts, others = [(key, own[0]) for key, own in human.items()], {key: own[1:] for key, own in human.items()}
    return {
        "reader": (reader, dict(firsts), questions(photos, "dev")[::2]),
        "blend": (functools.partial(per_caption, references=others), "blend", firsts[:61]),
        "fluency": (per_caption, "fluency", firsts[:121]),
        "image_match": (pictures, photos, firsts[:13]),
    }


def on_test(data: Path) -> dict[str, tuple[Any, ...]]:
    photos, references = data / "photos", load_annotations("references", data / "coco/karpathy_test_references.json")
    system = [each for each in load_captions(data / "systems/vinvl2021.json") if each[0] in references][:601]
    firsts = [(key, own[0]) for key, own in load_annotations("references", photos / "captions_test.json").items()]
    jobs: dict[str, tuple[Any, ...]] = {
        "reader": (reader, *load_capvqa(data / "capvqa")),
        "blend": (functools.partial(per_caption, references={x: references[x] for x, _ in system}), "blend", system),
        "grounded": (grounded, photos, "test", SLICES),
        "image_match": (pictures, photos, firsts[:97]),
    }
    for precision in PRECISIONS:
        for name, folder in (("thumb", "thumb"), ("flickr8k-expert", "flickr8k")):
            jobs[f"{name} {precision}"] = agreement, name, data / "human" / folder, precision
        jobs[f"audit {precision}"] = audited, photos, precision
    return jobs


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("work", type=Path)
    parser.add_argument("--dev", action="store_true")
    data, work, is_dev = vars(parser.parse_args()).values()
    warnings.simplefilter("ignore", CapwapWarning)
    jobs, suffix = (on_dev(data / "photos"), "_dev") if is_dev else (on_test(data), "")
    record({name: kept(work / f"{name}{suffix}.json", *job) for name, job in jobs.items()}, suffix)


if __name__ == "__main__":
    main()
