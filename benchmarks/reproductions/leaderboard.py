"""The leaderboard of ten published systems on the Karpathy test split, and a picture of its page.

    python -m benchmarks.reproductions.leaderboard DATA_FOLDER OUT_FOLDER

It reads `systems`, `coco` and `photos/images`. The first run takes about a quarter of an hour; a second finds
everything in the cache, and is timed too. The picture needs Chromium, and shows no photograph.
"""

import argparse
import subprocess
import sys
import time
from pathlib import Path

from benchmarks.browser import chromium
from benchmarks.common import ROOT, record

METRICS = ["qa_f1", "qa_em", "qa_supported", "answer_present", "bleu_4", "rouge_l", "cider"]
PICTURE = ROOT / "docs" / "results" / "leaderboard.png"


def run(data: Path, out: Path) -> float:
    inputs = {
        "--questions": data / "coco" / "karpathy_test_questions.jsonl",
        "--references": data / "coco" / "karpathy_test_references.json",
        "--images": data / "photos" / "images",
        "--title": "Ten captioners on the Karpathy test split",
        "--extract": "none",  # as the systems' authors scored them
        "--out": out,
    }
    arguments = [*sorted((data / "systems").glob("*.json")), *(each for pair in inputs.items() for each in pair)]
    command = [sys.executable, "-m", "capwap_eval.bench", "run", *map(str, arguments), "--common-images"]
    start = time.perf_counter()
    subprocess.run([*command, "--metrics", *METRICS], check=True)
    return time.perf_counter() - start


def photograph(page_path: Path) -> None:
    """From the top to the end of the metrics' meanings."""
    with chromium() as browser:
        page = browser.new_page(viewport={"width": 1280, "height": 800})
        page.goto(page_path.resolve().as_uri())
        height = page.locator(".meanings").evaluate("list => list.getBoundingClientRect().bottom") + 12
        page.screenshot(path=PICTURE, full_page=True, clip={"x": 0, "y": 0, "width": 1280, "height": height})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("out", type=Path)
    data, out = vars(parser.parse_args()).values()
    run(data, out)
    cached = run(data, out)
    photograph(out / "index.html")
    record(
        {
            "seconds_from_the_cache": round(cached, 1),
            "page_mb": round((out / "index.html").stat().st_size / 1e6, 1),
            "table": (out / "leaderboard.md").read_text(encoding="utf-8").splitlines(),
        }
    )


if __name__ == "__main__":
    main()
