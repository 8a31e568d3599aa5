"""The n-gram metrics on Chinese and German, and both error rates of the warning for metrics that read only English.

    python -m benchmarks.agreement.languages DATA

DATA holds human/ (flickr8k_languages.jsonl, flickr8k/, iiw/), systems/, systems_long/, coco/ and vqa_sets/vizwiz/.
The rules of the warning were chosen on the texts whose hash is even (--part dev), and are reported on the others.
"""

import argparse
import hashlib
import json
import random
import re
import warnings
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from more_itertools import chunked

from benchmarks.common import record
from capwap_eval import CapwapWarning, score
from capwap_eval._core.languages import foreign_example
from capwap_eval.toolkit import load_captions, stream_json

METRICS = ("bleu_1", "bleu_4", "rouge_l", "cider")
TOKENIZERS = {"zh": "zh", "de": "intl"}
BATCH = 8

Texts = Mapping[str, Sequence[str]]


def captions_in(path: Path, language: str) -> dict[str, list[str]]:
    records = map(json.loads, path.read_text(encoding="utf-8").splitlines())
    return {each["image_id"]: each[language] for each in records if len(each.get(language, ())) > 1}


def plainly_split(text: str) -> str:
    """The oracle's tokens, by a rule that shares no code with the tokenizers and serves for these two languages."""
    return " ".join(re.findall(r"[\u4e00-\u9fff]|\d+(?:[.,:]\d+)+|[a-z0-9ß-ÿ]+(?:-[a-z0-9ß-ÿ]+)*", text.lower()))


def oracle(captions: Texts, references: Texts) -> dict[str, float]:
    """pycocoevalcap's scorers, on text that is split beforehand."""
    from pycocoevalcap.bleu.bleu import Bleu
    from pycocoevalcap.cider.cider import Cider
    from pycocoevalcap.rouge.rouge import Rouge

    gts, res = ({key: list(map(plainly_split, each[key])) for key in each} for each in (references, captions))
    bleu = Bleu(4).compute_score(gts, res, verbose=0)[0]
    values = bleu[0], bleu[3], Rouge().compute_score(gts, res)[0], Cider().compute_score(gts, res)[0]
    return dict(zip(METRICS, map(float, values), strict=True))


def ngram_figures(texts: Texts, tokenizer: str) -> dict[str, Any]:
    """Each image's first caption against its others. The control is the next image's first caption."""
    keys = list(texts)
    own, references = {key: texts[key][:1] for key in keys}, {key: texts[key][1:] for key in keys}
    shuffled = dict(zip(keys, (own[key] for key in [*keys[1:], keys[0]]), strict=True))
    figures: dict[str, Any] = {"images": len(keys), "oracle": oracle(own, references)}
    for name in ("ptb", tokenizer):
        metrics = {metric: f"{metric}:tokenizer={name}" for metric in METRICS}
        with warnings.catch_warnings(record=True, action="always", category=CapwapWarning) as caught:
            reports = [score(each, references=references, metrics=metrics) for each in (own, shuffled)]
        pairs = zip(*(each.per_caption for each in reports), strict=True)
        wins = sum((a["cider"] > b["cider"]) + (a["cider"] == b["cider"]) / 2 for a, b in pairs) / len(keys)
        figures[name] = {"own": dict(reports[0]), "shuffled": dict(reports[1]), "cider_prefers_own": wins}
        figures[name]["warns"] = any("tokenizer=" in str(each.message) for each in caught)
    return figures


def english_texts(data: Path) -> dict[str, list[str]]:
    def annotations(path: Path) -> list[str]:
        return [each["caption"] for key, each in stream_json(path) if key == "annotations"]

    def lines(path: Path) -> list[Any]:
        return list(map(json.loads, path.read_text(encoding="utf-8").splitlines()))

    coco, long = annotations(data / "coco" / "karpathy_test_references.json"), data / "systems_long"
    flickr = (data / "human" / "flickr8k" / "Flickr8k.token.txt").read_text(encoding="utf-8").splitlines()
    chance = random.Random(0)
    words = [word for text in coco for word in re.findall("[a-z]{4,}", text.lower())]
    vocabulary = sorted(set(words))
    return {
        "systems": [text for path in sorted((data / "systems").glob("*.json")) for _, text in load_captions(path)],
        "coco": coco,
        "flickr8k": [line.partition("\t")[2] for line in flickr],
        "vizwiz": annotations(data / "vqa_sets" / "vizwiz" / "captions_val.json"),
        "long": [
            *(text for name in ("llava", "instructblip") for _, text in load_captions(long / f"{name}.json")),
            *(each[name] for each in lines(long / "comprecap.jsonl") for name in ("gpt4o", "llava_next_34b")),
            *(each[name] for each in lines(data / "human" / "iiw" / "pairs.jsonl") for name in "ab"),
        ],
        "degenerate": [
            *(" ".join(text.lower().split()[: chance.randint(1, 4)]) for text in coco[:5000]),
            *(" ".join(chance.choices(words, k=2) * chance.randint(2, 9)) for _ in range(5000)),
            *(joint.join(chance.choices(vocabulary, k=chance.randint(2, 12))) for joint in (" ", ", ") * 5000),
        ],
    }


def foreign_texts(path: Path) -> dict[str, list[str]]:
    records = list(map(json.loads, path.read_text(encoding="utf-8").splitlines()))
    found = {name: [text for each in records for text in each.get(name, ())] for name in ("de", "zh")}
    return found | {name: [each["parallel"][name] for each in records if "parallel" in each] for name in ("fr", "cs")}


def warning_counts(texts: Sequence[str], part: str = "test") -> dict[str, Any]:
    """How often it warns of a text that is scored alone, of a small batch, and of the whole set."""
    texts = [text for text in dict.fromkeys(texts) if hashlib.sha256(text.encode()).digest()[0] % 2 == (part == "test")]
    batches = list(chunked(texts, BATCH))
    return {
        "texts": len(texts),
        "warned_alone": sum(foreign_example([text]) is not None for text in texts),
        "batches": len(batches),
        "warned_batches": sum(foreign_example(batch) is not None for batch in batches),
        "warned_whole": foreign_example(texts) is not None,
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--part", choices=("dev", "test"), default="test")
    arguments = parser.parse_args()
    path = arguments.data / "human" / "flickr8k_languages.jsonl"
    sets = {"english": english_texts(arguments.data), "foreign": foreign_texts(path)}
    record(
        {
            "ngrams": {name: ngram_figures(captions_in(path, name), each) for name, each in TOKENIZERS.items()},
            "part": arguments.part,
            **{
                kind: {name: warning_counts(each[name], arguments.part) for name in each} for kind, each in sets.items()
            },
        }
    )


if __name__ == "__main__":
    main()
