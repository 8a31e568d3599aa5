"""How closely the tokenizer and the n-gram metrics follow pycocoevalcap, from raw text.

    python -m benchmarks.agreement.ngram_agreement DATA

DATA holds systems/*.json, and coco/ with karpathy_test_references.json and pycocoevalcap_scores.json.
"""

import argparse
import json
import warnings
from collections.abc import Container
from pathlib import Path

from benchmarks.coco_captions import coco_captions, java_tokenized
from benchmarks.common import record
from capwap_eval import CapwapWarning, score
from capwap_eval.toolkit import tokenize


def tokenizer_agreement(split: str) -> dict[str, int]:
    captions = {key: [" ".join(text.split()) for text in texts] for key, texts in coco_captions(split).items()}
    expected = java_tokenized(captions)
    pairs = [pair for key, texts in captions.items() for pair in zip(texts, expected[key], strict=True)]
    return {"captions": len(pairs), "differing": sum(" ".join(tokenize(text)) != tokens for text, tokens in pairs)}


def gaps(data: Path, meteor_on: Container[str] | None = None) -> dict[str, dict[str, float]]:
    """For each system and metric, the distance from pycocoevalcap's score, which is given to six decimals.

    `meteor_on` names the systems that get METEOR too. The default is all of them.
    """
    found = {}
    for system, expected in json.loads((data / "coco" / "pycocoevalcap_scores.json").read_bytes()).items():
        if meteor_on is not None and system not in meteor_on:
            del expected["meteor"]
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", CapwapWarning)  # one system leaves out some images
            report = score(
                data / "systems" / f"{system}.json",
                references=data / "coco" / "karpathy_test_references.json",
                metrics=list(expected),
                extract="none",  # pycocoevalcap scores the end tokens that one system leaves in
            )
        found[system] = {name: abs(report[name] - value) for name, value in expected.items()}
    return found


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    largest = {system: round(max(each.values()), 7) for system, each in gaps(parser.parse_args().data).items()}
    record({"tokenizer": {split: tokenizer_agreement(split) for split in ("train", "val")}, "largest_gap": largest})


if __name__ == "__main__":
    main()
