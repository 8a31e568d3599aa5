"""How long a new process takes to be useful.

python -m benchmarks.speed.startup

The default reader must be downloaded already. Each figure is the median of several processes.
"""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.common import ROOT, record
from capwap_eval._models.reader.loading import DEFAULT_READER

BENCH = str(Path(sys.executable).with_name("capwap-bench"))
ONE_PAIR = 'from capwap_eval import score; score(["a red sofa"], [[("What is red?", "sofa")]], device="cpu")'
PLAIN_PAIR = (
    "from benchmarks.speed.plain_reader import PlainReader; "
    f'PlainReader("{DEFAULT_READER}").read([("What is red?", "A red sofa.")])'
)


def seconds(command: list[str], cache: str) -> float:
    environment = os.environ | {"CAPWAP_CACHE": cache}
    environment.pop("PYTHONDONTWRITEBYTECODE", None)  # an installed package has its bytecode
    start = time.perf_counter()
    subprocess.run(command, env=environment, cwd=ROOT, check=True, capture_output=True)
    return time.perf_counter() - start


def main() -> None:
    one_pair = [sys.executable, "-c", ONE_PAIR]
    times: dict[str, list[float]] = {}
    for _ in range(5):
        with tempfile.TemporaryDirectory() as cache:
            commands = {
                "python alone": [sys.executable, "-c", "pass"],
                "import capwap_eval": [sys.executable, "-c", "import capwap_eval"],
                "capwap-bench --help": [BENCH, "--help"],
                "one pair, first run": one_pair,
                "one pair, later runs": one_pair,
                "one pair, plain transformers": [sys.executable, "-c", PLAIN_PAIR],
            }
            for name, command in commands.items():
                times.setdefault(name, []).append(seconds(command, cache))
    record({"seconds": {name: round(statistics.median(each), 2) for name, each in times.items()}})


if __name__ == "__main__":
    main()
