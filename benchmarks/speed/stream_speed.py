"""`filter` and a streamed `score`: their memory and rate at two sizes, or Ray's second worker.

    python -m benchmarks.speed.stream_speed DATA [--ray]

For memory, each size is one Parquet file with one row group, which is the hardest case. A row has a human COCO caption
and four references, with a made-up word in every tenth text, so that the vocabulary grows with the rows.
"""

import argparse
import random
import tempfile
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq
from more_itertools import divide

from benchmarks.coco_captions import coco_captions
from benchmarks.common import in_new_process, record, run_bench
from capwap_eval.toolkit import load_annotations

SIZES, RAY_SHARDS = (100_000, 1_000_000), 24
JOBS = {
    "filter length": ["filter", "--metrics", "length", "--keep", "length>=top30%"],
    "score length": ["score", "--stream", "--metrics", "length"],
    "filter cider": ["filter", "--metrics", "cider", "--keep", "cider>=top30%"],
    "score n-grams": ["score", "--stream", "--metrics", "bleu_4", "rouge_l", "cider", "vocabulary_coverage"],
}


def write_rows(path: Path, count: int) -> None:
    images, chooser = list(coco_captions("train").values()), random.Random(0)

    def varied(text: str) -> str:
        return text if chooser.random() > 0.1 else f"{''.join(chooser.choices('abcdefghij', k=6))} {text}"

    texts = [list(map(varied, images[row % len(images)][:5])) for row in range(count)]
    columns = {"image_id": range(count), "caption": [x[0] for x in texts], "references": [x[1:] for x in texts]}
    pq.write_table(pa.table({name: list(cells) for name, cells in columns.items()}), path, row_group_size=count)


def memory(folder: Path) -> dict[str, Any]:
    figures: dict[str, Any] = {name: {} for name in JOBS}
    for size in SIZES:
        in_new_process(write_rows, folder / f"{size}.parquet", size)
        for name, (command, *flags) in JOBS.items():
            out = ["--out", folder / f"{name} {size}"] if command == "filter" else []
            found = run_bench(command, folder / f"{size}.parquet", *flags, *out)
            figures[name][size] = found | {"rows_a_second": round(size / found["seconds"])}
    return {
        x: own | {"ratio": round(own[SIZES[1]]["peak_gb"] / own[SIZES[0]]["peak_gb"], 2)} for x, own in figures.items()
    }


def workers(data: Path, folder: Path) -> dict[str, Any]:
    """The whole command is timed, with Ray's start. `qa_gain` has the reader answer every question."""
    questions = load_annotations("qa_pairs", data / "coco/karpathy_test_questions.jsonl")
    references = load_annotations("references", data / "coco/karpathy_test_references.json")
    rows = [
        {
            "image_id": key,
            "caption": text,
            "qa_pairs": [{"question": x.question, "answers": x.answers} for x in own],
        }
        for key, text in [(key, text) for key, own in references.items() for text in own[:2]]
        if (own := questions.get(key))
    ]
    (folder / "rows").mkdir()
    for number, part in enumerate(divide(RAY_SHARDS, rows)):
        pq.write_table(pa.Table.from_pylist(list(part)), folder / f"rows/{number}.parquet")
    flags = ["filter", folder / "rows", "--metrics", "qa_gain", "--engine", "ray", "--device", "cpu"]
    seconds = [
        run_bench(*flags, "--workers", n, "--out", folder / f"{n}", OMP_NUM_THREADS="1")["seconds"] for n in (1, 2)
    ]
    return {
        "rows": len(rows),
        "questions": sum(len(each["qa_pairs"]) for each in rows),
        "seconds": seconds,
        "ratio": round(seconds[0] / seconds[1], 2),
        "are_equal": pq.read_table(folder / "1").equals(pq.read_table(folder / "2")),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--ray", action="store_true")
    data, is_ray = vars(parser.parse_args()).values()
    with tempfile.TemporaryDirectory() as name:
        record(workers(data, Path(name)) if is_ray else memory(Path(name)), "_ray" * is_ray)


if __name__ == "__main__":
    main()
