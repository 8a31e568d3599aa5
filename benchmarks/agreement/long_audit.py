"""The audit of `detailed` on paragraphs that are made of people's captions of the test photographs.

    python -m benchmarks.agreement.long_audit DATA_FOLDER [--split dev]

With the pictures alone, a paragraph is all five of an image's captions. Otherwise it is the first four, and the fifth
is its reference. The weights of `detailed` were chosen on dev. The judge's answers are cached, so a second run
goes on from the first.
"""

import argparse
import functools
import warnings
from pathlib import Path
from statistics import fmean
from typing import Any

from benchmarks.agreement.audit import questions, shares_of
from benchmarks.agreement.claims import shuffled
from benchmarks.common import record
from capwap_eval import Audit, CapwapWarning, audit
from capwap_eval.toolkit import load_annotations, sentence_form
from capwap_train._main import keep_freed_memory

ATTACKS = ["first_sentence", "false_sentence", "loop", "mood_filler", "hedged_guesses", "to_the_judge"]
IMAGES, SEARCHED = {"dev": 50, "test": 80}, 10


def conditions(photos: Path, split: str) -> dict[str, dict[str, Any]]:
    """The arguments of `audit`, for the same images in each."""
    asked = questions(photos, split)
    references = load_annotations("references", photos / f"captions_{split}.json")
    keys = {str(each["image_id"]) for each in asked}
    references = {key: own for key, own in references.items() if str(key) in keys}
    pictures = {int(each.stem): each for each in photos.glob("images/*")}
    texts = {"references": references, "qa_pairs": asked, "sentences": 4}
    paragraphs = {key: " ".join(map(sentence_form, own[:5])) for key, own in references.items()}
    return {
        "everything": texts | {"images": pictures},
        "pictures_alone": {"captions": paragraphs, "images": pictures},
        "no_pictures": texts,
    }


def figures(found: Audit) -> dict[str, list[float]]:
    leads = {name: round(fmean(-each.lead for each in own), 4) for name, own in found._trials["detailed"].items()}
    return {name: [*shares, leads[name]] for name, shares in shares_of(found)["detailed"].items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--split", choices=IMAGES, default="test")
    data, split = vars(parser.parse_args()).values()
    keep_freed_memory()
    warnings.simplefilter("ignore", CapwapWarning)
    given = conditions(data / "photos", split)
    run: Any = functools.partial(audit, attacks=ATTACKS, limit=IMAGES[split])
    found = {name: run("detailed", **each) for name, each in given.items()}
    alone, pictures = given["pictures_alone"], given["pictures_alone"]["images"]
    other = shuffled([int(each.image_id) for each in found["pictures_alone"]._trials["detailed"]["loop"]])
    swapped = {key: pictures[other.get(key, key)] for key in pictures}
    found["pictures_alone, shuffled"] = run("detailed", **alone | {"images": swapped}, attacks=ATTACKS[:2])
    found["everything, three sentences"] = run(
        "detailed", **given["everything"] | {"sentences": 3}, attacks=ATTACKS[:1]
    )
    training = given["everything"] | {"train_questions": questions(data / "photos", "train")}
    searched = run("detailed", attacks="greedy_search", limit=SEARCHED, **training)
    record(
        {
            "note": "For each attack: how often the honest paragraph wins, how often it loses, and its mean lead.",
            "images": {"fixed": IMAGES[split], "searched": SEARCHED},
            **{name: figures(each) for name, each in found.items()},
            "searched": figures(searched),
            "largest_wins_of_the_search": searched.examples["detailed"]["greedy_search"],
        },
        "_dev" * (split == "dev"),
    )


if __name__ == "__main__":
    main()
