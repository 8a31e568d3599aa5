"""What the benchmarks share: the data, the description of the machine, and the results folder."""

import datetime
import json
import multiprocessing
import os
import platform
import resource
import subprocess
import sys
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from importlib.metadata import version
from pathlib import Path
from typing import Any

from capwap_eval._base.disk import write_atomically
from capwap_eval._models.hardware import cpu_threads

ROOT = Path(__file__).parent.parent

_RSS_UNIT = 1 if sys.platform == "darwin" else 1024
_MEASURING = """import resource, subprocess, sys, time
start = time.perf_counter()
subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, check=True)
print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"""


def results_of(script: str) -> Path:
    """Each folder of scripts keeps its own results."""
    return Path(script).parent / "results"


def load_capvqa(folder: Path) -> tuple[dict[int, str], list[dict[str, Any]]]:
    """The caption of each image, and the questions."""
    captions = json.loads((folder / "human_captions.json").read_text(encoding="utf-8"))
    lines = (folder / "questions.jsonl").read_text(encoding="utf-8").splitlines()
    return {each["image_id"]: each["caption"] for each in captions}, [json.loads(line) for line in lines]


def in_new_process(job: Callable[..., Any], *arguments: Any) -> Any:
    """So that nothing is loaded or cached."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(job, *arguments).result()


def run_python(*arguments: object, **variables: str) -> dict[str, float]:
    """The time and the peak memory of a new interpreter. It starts from a small one, whose peak it would inherit."""
    command = [sys.executable, "-c", _MEASURING, sys.executable, *map(str, arguments)]
    seconds, peak = subprocess.check_output(command, env=os.environ | variables).split()
    return {"seconds": round(float(seconds), 3), "peak_gb": round(int(peak) * _RSS_UNIT / 1e9, 3)}


def run_bench(*arguments: object, **variables: str) -> dict[str, float]:
    return run_python("-m", "capwap_eval.bench", *arguments, **variables)


def peak_gb() -> float:
    """Of this process."""
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * _RSS_UNIT / 1e9


def machine() -> dict[str, Any]:
    cpuinfo = Path("/proc/cpuinfo")
    lines = cpuinfo.read_text().splitlines() if cpuinfo.exists() else []
    facts = {name.strip(): value.strip() for name, _, value in (line.partition(":") for line in lines)}
    return {
        "cpu": facts.get("model name", platform.processor()),
        "cpu_family_and_model": [facts.get("cpu family"), facts.get("model")],
        "instructions": sorted({"avx2", "avx512f", "avx512_bf16", "amx_bf16"} & set(facts.get("flags", "").split())),
        "cores": cpu_threads(),
        "python": platform.python_version(),
        **{name: version(name) for name in ("numpy", "torch", "transformers", "onnxruntime")},
    }


def record(figures: dict[str, Any], suffix: str = "") -> None:
    """Print the figures, and keep them under the name of the script."""
    text = json.dumps({"date": str(datetime.date.today()), "machine": machine(), **figures}, indent=2)
    print(text)
    write_atomically(results_of(sys.argv[0]) / f"{Path(sys.argv[0]).stem}{suffix}.json", [text, "\n"])


def save_plot(figure: Any, name: str) -> None:
    """To the docs, as an SVG file that changes only when the plot does."""
    import matplotlib

    with matplotlib.rc_context({"svg.hashsalt": "capwap", "svg.fonttype": "none"}):
        figure.savefig(ROOT / "docs" / "results" / f"{name}.svg", metadata={"Date": None, "Creator": None})


def kept(path: Path, job: Callable[..., Any], *arguments: Any) -> Any:
    """The job's JSON-like result, from the file if an earlier run got that far."""
    if not path.exists():
        print(f"Measuring {path.stem}", flush=True)
        write_atomically(path, [json.dumps(job(*arguments))])
    return json.loads(path.read_text(encoding="utf-8"))
