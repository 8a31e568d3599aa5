"""Tokenising, BLEU, ROUGE-L and CIDEr against pycocoevalcap; the CIDEr reward against its scorer; and scaling.

    python -m benchmarks.speed.ngram_speed REFERENCES.json CAPTIONS.json

The files are in COCO's layouts. Every timing is of a new process, so nothing is cached, and all but a whole command's
leave out the imports. The two sides take turns. The sets for scaling are COCO train2014 images: one human caption of
each against the others, with the next image's first as a fifth reference.
"""

import argparse
import compileall
import json
import random
import statistics
import tempfile
import time
from pathlib import Path
from typing import Any

from benchmarks.coco_captions import by_image, coco_captions, java_tokenized, pycocoevalcap_scores
from benchmarks.common import ROOT, in_new_process, peak_gb, record, run_bench, run_python
from capwap_eval import reward, score
from capwap_eval._core.registry import registry

METRICS = ["bleu_1", "bleu_2", "bleu_3", "bleu_4", "rouge_l", "cider"]
ROUNDS, BATCHES, BATCH_SIZE = 7, 30, 320

_THEIR_SCRIPT = """import json, sys
from pycocoevalcap.bleu.bleu import Bleu
from pycocoevalcap.cider.cider import Cider
from pycocoevalcap.rouge.rouge import Rouge
from pycocoevalcap.tokenizer.ptbtokenizer import PTBTokenizer

references, captions = (json.load(open(path)) for path in sys.argv[1:])
gts, res = {}, {each["image_id"]: [each] for each in captions}
for each in references["annotations"]:
    gts.setdefault(each["image_id"], []).append(each)
gts, res = PTBTokenizer().tokenize(gts), PTBTokenizer().tokenize({key: res[key] for key in gts})
print([scorer.compute_score(gts, res)[0] for scorer in (Bleu(4), Rouge(), Cider())])"""

Texts = dict[int, list[str]]


def load(path: Path) -> Texts:
    document = json.loads(path.read_text(encoding="utf-8"))
    return by_image(document["annotations"] if isinstance(document, dict) else document)


def ours(references: Path, captions: Path, from_files: bool) -> dict[str, float]:
    inputs = (references, captions) if from_files else (load(references), load(captions))
    registry.entries()  # imports the plugins, as the other side imports its scorers
    start = time.perf_counter()
    report = score(inputs[1], references=inputs[0], metrics=METRICS)
    seconds = time.perf_counter() - start
    return {"seconds": seconds, "cider": report["cider"], "peak_gb": peak_gb()}


def theirs(references: Path, captions: Path) -> dict[str, float]:
    return pycocoevalcap_scores(load(references), load(captions))


def our_command(references: Path, captions: Path) -> dict[str, float]:
    return run_bench("score", captions, "--references", references, "--metrics", *METRICS, CAPWAP_PROGRESS="0")


def their_command(references: Path, captions: Path) -> dict[str, float]:
    """A script that reads the files and scores them, without intervals."""
    return run_python("-c", _THEIR_SCRIPT, references, captions)


def rewards(references: Path, captions: Path) -> dict[str, float]:
    """Ours starts from raw text. The scorer is given tokens, and the time of making them is not counted."""
    from pycocoevalcap.cider.cider import Cider

    truth, texts = load(references), load(captions)
    gts, res = java_tokenized(truth), java_tokenized(texts)
    prepared, chooser = reward("cider", references=truth), random.Random(0)
    our_times, their_times = [], []
    for _ in range(BATCHES):
        ids = chooser.sample(sorted(texts), BATCH_SIZE)
        batch = [texts[key][0] for key in ids]
        start = time.perf_counter()
        prepared(batch, ids)
        middle = time.perf_counter()
        Cider().compute_score({key: gts[key] for key in ids}, {key: res[key] for key in ids})
        our_times.append(middle - start)
        their_times.append(time.perf_counter() - middle)
    mine, peer = statistics.median(our_times), statistics.median(their_times)
    return {"ms": round(mine * 1e3, 2), "pycocoevalcap_ms": round(peer * 1e3, 1), "ratio": round(peer / mine, 1)}


def write_sets(folder: Path, sizes: list[int]) -> None:
    images = list(coco_captions("train").values())
    for size in sizes:
        references = [
            {"image_id": key, "caption": text} for key in range(size) for text in [*images[key][1:], images[key + 1][0]]
        ]
        (folder / f"references{size}.json").write_text(json.dumps(references))
        captions = [{"image_id": key, "caption": images[key][0]} for key in range(size)]
        (folder / f"captions{size}.json").write_text(json.dumps(captions))


def in_turns(jobs: dict[str, tuple[Any, ...]]) -> list[dict[str, dict[str, float]]]:
    return [{name: in_new_process(*job) for name, job in jobs.items()} for _ in range(ROUNDS)]


def medians(rounds: list[dict[str, dict[str, float]]]) -> dict[str, Any]:
    return {
        name: {key: round(statistics.median(each[name][key] for each in rounds), 6) for key in figures}
        for name, figures in rounds[0].items()
    }


def time_ratio(rounds: list[dict[str, dict[str, float]]], slow: str, fast: str) -> dict[str, float]:
    """Taken within each round, because a shared machine's speed drifts."""
    ratios = [each[slow]["seconds"] / each[fast]["seconds"] for each in rounds]
    return {
        "median": round(statistics.median(ratios), 1),
        "least": round(min(ratios), 1),
        "most": round(max(ratios), 1),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("references", type=Path)
    parser.add_argument("captions", type=Path)
    files = tuple(vars(parser.parse_args()).values())
    for package in ("capwap_eval", "plugins"):  # as pip does when it installs them
        compileall.compile_dir(ROOT / package, quiet=1)
    calls = {"from_text": (ours, *files, False), "pycocoevalcap": (theirs, *files), "from_files": (ours, *files, True)}
    rounds = in_turns(calls | {"command": (our_command, *files), "their_command": (their_command, *files)})
    ratios = {name: time_ratio(rounds, "pycocoevalcap", name) for name in ("from_text", "from_files")}
    ratios["command"] = time_ratio(rounds, "their_command", "command")
    figures = {"scoring": medians(rounds) | {"ratios": ratios}, "reward": in_new_process(rewards, *files)}
    with tempfile.TemporaryDirectory() as name:
        folder, sizes = Path(name), [5_000, 50_000]
        in_new_process(write_sets, folder, sizes)
        rounds = in_turns(
            {
                str(size): (ours, folder / f"references{size}.json", folder / f"captions{size}.json", True)
                for size in sizes
            }
        )
    record(figures | {"scaling": medians(rounds) | {"ratio": time_ratio(rounds, "50000", "5000")}})


if __name__ == "__main__":
    main()
