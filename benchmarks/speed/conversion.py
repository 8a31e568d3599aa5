"""Time and memory to convert a file of GQA's real size, against loading it with json.load.

    python -m benchmarks.speed.conversion val_balanced_questions.json

The given questions are repeated under new ids, on 80,000 images, and written with GQA's indentation.
"""

import argparse
import contextlib
import io
import json
import tempfile
import time
from pathlib import Path
from typing import Any

from benchmarks.common import in_new_process, peak_gb, record
from capwap_eval.bench._main import main as bench

SIZES, IMAGES = (100_000, 1_000_000), 80_000


def write_gqa(sample: Path, path: Path, size: int) -> None:
    records = json.loads(sample.read_text(encoding="utf-8")).values()
    texts = [json.dumps(each | {"imageId": "IMAGE"}, indent=4).replace("\n", "\n    ") for each in records]
    with path.open("w", encoding="utf-8") as file:
        for number in range(size):
            text = texts[number % len(texts)].replace("IMAGE", str(number % IMAGES + 1))
            file.write(f'{"," if number else "{"}\n    "{number:08}": {text}')
        file.write("\n}")


def measured(path: Path, converts: bool) -> dict[str, Any]:
    start, counts = time.perf_counter(), {}
    if converts:
        with contextlib.redirect_stdout(io.StringIO()) as printed:
            bench(["convert", "gqa", str(path), "--out", str(path.with_name("out.jsonl")), "--format", "json"])
        counts["written"] = json.loads(printed.getvalue())["written"]
    else:
        with path.open(encoding="utf-8") as file:
            counts["read"] = len(json.load(file))
    return counts | {"seconds": round(time.perf_counter() - start, 1), "peak_gb": round(peak_gb(), 2)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sample", type=Path)
    sample, figures = parser.parse_args().sample, {}
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "train_balanced_questions.json")
        for size in SIZES:
            write_gqa(sample, path, size)
            figures[str(size)] = {
                "file_gb": round(path.stat().st_size / 1e9, 2),
                "convert": in_new_process(measured, path, True),
                "json_load": in_new_process(measured, path, False),
            }
    record({"questions": figures})


if __name__ == "__main__":
    main()
