"""Time and peak memory of `capwap-bench score` on 3,000 and on 30,000 questions.

    python -m benchmarks.speed.scaling FOLDER

FOLDER holds human_captions.json and questions.jsonl. The large set pairs each question with ten different captions, so
that no answer comes from the cache. The small set runs before and after it, and its first run prepares the reader too.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

from benchmarks.common import load_capvqa, record

SMALL, LARGE = 3_000, 30_000


def write_set(data: Path, size: int, folder: Path) -> int:
    """Write captions.jsonl and questions.jsonl, and return the number of distinct pairs."""
    captions, questions = load_capvqa(data)
    asked = [questions[index % SMALL] for index in range(size)]
    texts = [captions[questions[(index + 7 * (index // SMALL)) % SMALL]["image_id"]] for index in range(size)]
    for name, rows in {"captions": [{"caption": text} for text in texts], "questions": asked}.items():
        lines = (json.dumps(row | {"image_id": index}) + "\n" for index, row in enumerate(rows))
        (folder / f"{name}.jsonl").write_text("".join(lines), encoding="utf-8")
    return len({(each["question"], text) for each, text in zip(asked, texts, strict=True)})


def run(data: Path, size: int, folder: Path) -> dict[str, Any]:
    distinct = write_set(data, size, folder)
    command = [sys.executable, "-m", "capwap_eval.bench", "score", "captions.jsonl", "--questions", "questions.jsonl"]
    command += ["--device", "cpu", "--format", "json", "--per-caption", "out.jsonl"]
    environment = os.environ | {"CAPWAP_CACHE": str(folder / "cache")}
    start = time.perf_counter()
    process = subprocess.Popen(command, cwd=folder, env=environment, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"capwap-bench failed on {size} questions.")
    peak = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    seconds = round(time.perf_counter() - start, 1)
    return {"questions": size, "distinct_pairs": distinct, "seconds": seconds, "peak_gb": round(peak / 1e9, 2)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    data = parser.parse_args().folder
    with tempfile.TemporaryDirectory() as folder:
        first, large, later = (run(data, size, Path(folder)) for size in (SMALL, LARGE, SMALL))
    ratio = round(large["seconds"] / later["seconds"], 2)
    record({"small_first_run": first, "large": large, "small": later, "time_ratio": ratio})


if __name__ == "__main__":
    main()
