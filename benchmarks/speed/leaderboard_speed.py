"""The whole command `run` on 100 systems against 10, each of 500 images, with the default metrics.

    python -m benchmarks.speed.leaderboard_speed DATA

The systems are made from one: each has another image's caption for up to half of the images, so some pairs tie.
"""

import argparse
import json
import random
import tempfile
from pathlib import Path

from benchmarks.common import record, run_bench
from capwap_eval.toolkit import load_annotations, load_captions

IMAGES, SIZES = 500, (10, 100)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    data, chooser = parser.parse_args().data, random.Random(0)
    captions = dict(load_captions(data / "systems/vinvl2021.json")[:IMAGES])
    references, texts = (
        load_annotations("references", data / "coco/karpathy_test_references.json"),
        [*captions.values()],
    )
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "references.json").write_text(json.dumps({key: references[key] for key in captions}))
        for number in range(max(SIZES)):
            share = chooser.random() / 2
            own = {key: chooser.choice(texts) if chooser.random() < share else text for key, text in captions.items()}
            (folder / f"{number}.json").write_text(json.dumps(own))
        figures = {
            size: run_bench(
                "run",
                *(folder / f"{number}.json" for number in range(size)),
                *("--references", folder / "references.json", "--out", folder / f"board{size}"),
            )
            for size in SIZES
        }
    record({"systems": figures, "ratio": round(figures[SIZES[1]]["seconds"] / figures[SIZES[0]]["seconds"], 1)})


if __name__ == "__main__":
    main()
