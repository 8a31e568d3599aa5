"""`capwap-bench serve` under 32 clients that send one sample each, beside the same reward called on batches of 32.

    python -m benchmarks.speed.serve_speed DATA_FOLDER

It reads `photos`. Each side has a process of its own, and no cache of answers. The clients are threads of this one.
"""

import argparse
import http.client
import json
import os
import subprocess
import sys
import threading
import time
import warnings
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from more_itertools import sliced

from benchmarks.common import in_new_process, record
from capwap_eval import CapwapWarning, reward
from capwap_eval.toolkit import load_annotations, sentence_form

CLIENTS = 32
SAMPLES = {"detailed": 192, "qa_f1": 192, "cider": 4096}

Samples = list[tuple[Any, str]]


def batched(metric: str, inputs: dict[str, Path], warm_up: Samples, timed: Samples) -> tuple[float, list[float]]:
    warnings.simplefilter("ignore", CapwapWarning)
    made = reward(metric, inputs["questions"], references=inputs["references"])
    for part in (warm_up, timed):
        start = time.perf_counter()
        batches = (zip(*batch, strict=True) for batch in sliced(part, CLIENTS))
        found = [each for ids, texts in batches for each in made(list(texts), list(ids))]
    return time.perf_counter() - start, found


def served(metric: str, inputs: dict[str, Path], warm_up: Samples, timed: Samples) -> tuple[float, list[float]]:
    flags = [each for name, path in inputs.items() for each in (f"--{name}", str(path))]
    command = [sys.executable, "-m", "capwap_eval.bench", "serve", "--port", "0", "--metrics", metric, *flags]
    own = threading.local()

    def ask(sample: tuple[Any, str]) -> float:
        own.connection = getattr(own, "connection", None) or http.client.HTTPConnection(address)
        own.connection.request("POST", "/reward", json.dumps({"image_ids": sample[:1], "captions": sample[1:]}))
        return float(json.load(own.connection.getresponse())["rewards"][0])

    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server, ThreadPoolExecutor(CLIENTS) as pool:
        try:
            assert server.stdout
            address = server.stdout.readline().split("/")[-2]
            for part in (warm_up, timed):
                start = time.perf_counter()
                found = list(pool.map(ask, part))
            return time.perf_counter() - start, found
        finally:
            server.terminate()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    photos = parser.parse_args().data / "photos"
    os.environ["CAPWAP_PROGRESS"] = "0"
    inputs = {"questions": photos / "cocoqa_train.jsonl", "references": photos / "captions_train.json"}
    asked = set(map(int, load_annotations("qa_pairs", inputs["questions"])))
    references = load_annotations("references", inputs["references"]).items()
    samples = [(key, " ".join(map(sentence_form, own[:3]))) for key, own in references if int(key) in asked]
    figures = {}
    for metric, count in SAMPLES.items():
        parts = samples[:CLIENTS], samples[CLIENTS : CLIENTS + count]
        (plain, expected), (over_http, found) = (
            in_new_process(batched, metric, inputs, *parts),
            served(metric, inputs, *parts),
        )
        figures[metric] = {
            "samples": len(found),
            "samples_a_second": {"batched": round(len(found) / plain, 1), "served": round(len(found) / over_http, 1)},
            "share_of_batched": round(plain / over_http, 2),
            "largest_difference": max(abs(one - other) for one, other in zip(found, expected, strict=True)),
        }
    record(figures)


if __name__ == "__main__":
    main()
