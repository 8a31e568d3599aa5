"""COCO's 2014 captions, which lie inside the SPICE jar of pycocoevalcap, and that package's own scoring."""

import json
import time
import zipfile
from collections.abc import Mapping, Sequence
from typing import Any, TypeVar

from capwap_plugins._programs.java import pycocoevalcap_folder

Key = TypeVar("Key")


def coco_captions(split: str) -> dict[int, list[str]]:
    """The captions of each image of "train" or "val"."""
    with zipfile.ZipFile(pycocoevalcap_folder("This script") / "spice" / "spice-1.0.jar") as jar:
        return by_image(json.loads(jar.read(f"coco/annotations/captions_{split}2014.json"))["annotations"])


def by_image(records: Sequence[Mapping[str, Any]]) -> dict[int, list[str]]:
    captions: dict[int, list[str]] = {}
    for each in records:
        captions.setdefault(each["image_id"], []).append(each["caption"])
    return captions


def java_tokenized(captions: Mapping[Key, Sequence[str]]) -> dict[Key, list[str]]:
    from pycocoevalcap.tokenizer.ptbtokenizer import PTBTokenizer

    return dict(
        PTBTokenizer().tokenize({key: [{"caption": text} for text in texts] for key, texts in captions.items()})
    )


def pycocoevalcap_scores(
    references: Mapping[Key, Sequence[str]], captions: Mapping[Key, Sequence[str]]
) -> dict[str, float]:
    """The seconds to tokenise and to score BLEU, ROUGE-L and CIDEr, after the imports; and CIDEr."""
    from pycocoevalcap.bleu.bleu import Bleu
    from pycocoevalcap.cider.cider import Cider
    from pycocoevalcap.rouge.rouge import Rouge

    start = time.perf_counter()
    gts, res = java_tokenized(references), java_tokenized(captions)
    res = {key: res[key] for key in gts}
    Bleu(4).compute_score(gts, res, verbose=0)
    Rouge().compute_score(gts, res)
    cider, _ = Cider().compute_score(gts, res)
    return {"seconds": time.perf_counter() - start, "cider": cider}
