"""The README's picture of the inspector, from a real run of `faithfulness` with the default judge.

    pip install scikit-image
    python -m benchmarks.reproductions.inspector

The captions are model-written examples with planted errors, and the marks are the metric's own. The photographs are
scikit-image's, both CC0: the cat is by Stefan van der Walt, and the coffee by Rachel Michetti. It needs Chromium.
"""

import io
import json
import shutil
import subprocess
import sys
import tempfile
from importlib.metadata import distribution
from pathlib import Path

from PIL import Image

from benchmarks.browser import chromium
from benchmarks.common import ROOT

CAPTIONS = {
    "coffee": "A cup of coffee stands on a red saucer, with a silver spoon, on a wooden table. A croissant and a "
    "newspaper are next to the cup. The scene feels warm and inviting.",
    "chelsea": "A close-up of a tabby cat with green eyes and a pink nose. The cat has long whiskers, and is wearing "
    "a blue hat. A dog is sleeping behind the cat.",
}
CREDIT = "Example captions with planted errors. Photographs by Rachel Michetti and Stefan van der Walt (CC0)."
PICTURE = ROOT / "docs" / "results" / "inspector.png"
WIDTH = 940


def run(folder: Path) -> Path:
    (folder / "photos").mkdir()
    for name in CAPTIONS:
        shutil.copy(str(distribution("scikit-image").locate_file(f"skimage/data/{name}.png")), folder / "photos")
    (folder / "captions.json").write_text(json.dumps(CAPTIONS), encoding="utf-8")
    arguments = ["captions.json", "--images", "photos", "--metrics", "faithfulness", "supported_claims"]
    command = [sys.executable, "-m", "capwap_eval.bench", "score", *arguments, "--html", "page.html"]
    subprocess.run(command, check=True, cwd=folder)
    return folder / "page.html"


def photograph(page_path: Path) -> None:
    """From the key to the marks down to the footer, which is made to hold the credit."""
    with chromium() as browser:
        page = browser.new_page(viewport={"width": WIDTH, "height": 1400}, device_scale_factor=1.5)
        page.goto(page_path.resolve().as_uri())
        footer = page.locator("footer")
        footer.evaluate("(footer, credit) => { footer.textContent = credit; footer.style.margin = 0 }", CREDIT)
        top = page.locator(".legend").evaluate("key => key.getBoundingClientRect().top") + 2
        bottom = footer.evaluate("footer => footer.getBoundingClientRect().bottom") + 10
        shot = page.screenshot(clip={"x": 0, "y": top, "width": WIDTH, "height": bottom - top})
    Image.open(io.BytesIO(shot)).convert("RGB").quantize(method=Image.Quantize.MAXCOVERAGE, kmeans=2).save(
        PICTURE, optimize=True
    )


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        photograph(run(Path(folder)))


if __name__ == "__main__":
    main()
