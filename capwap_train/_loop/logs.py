"""What a stage measures, and where it goes: log.jsonl and TensorBoard."""

import json
import math
import time
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from capwap_eval._base.disk import write_atomically
from capwap_eval._base.tables import printable

LOG = "log.jsonl"
SAMPLES = 4


class Meters:
    """Running sums and counts since the last line of the log."""

    def __init__(self) -> None:
        self.sums: dict[str, list[float]] = defaultdict(lambda: [0.0, 0.0])
        self.samples: list[dict[str, Any]] = []

    def add(self, name: str, total: float, count: float = 1) -> None:
        self.sums[name][0] += total
        self.sums[name][1] += count

    def add_all(self, name: str, values: Iterable[float]) -> None:
        for value in values:
            self.add(name, float(value))

    @contextmanager
    def timing(self, name: str) -> Iterator[None]:
        start = time.perf_counter()
        yield
        self.add(f"seconds/{name}", time.perf_counter() - start)

    def take(self) -> list[tuple[str, float, float]]:
        taken = [(name, total, count) for name, (total, count) in self.sums.items()]
        self.sums.clear()
        return taken


def means(taken: Iterable[tuple[str, float, float]]) -> dict[str, float]:
    merged = Meters()
    for each in taken:
        merged.add(*each)
    return {name: total / count for name, total, count in merged.take() if count}


class Log:
    """Lines after the step from which a run resumes are dropped, as those steps are taken again."""

    def __init__(self, folder: Path, resumed_at: int | None) -> None:
        from torch.utils.tensorboard import SummaryWriter

        self._path = folder / LOG
        first = 0 if resumed_at is None else resumed_at + 1
        write_atomically(self._path, (json.dumps(line) + "\n" for line in read_log(folder) if line["step"] < first))
        self._board = SummaryWriter(str(folder / "tensorboard"), purge_step=first)

    def write(self, step: int, numbers: Mapping[str, float], samples: Sequence[Mapping[str, Any]] = ()) -> None:
        finite = {name: value for name, value in numbers.items() if math.isfinite(value)}
        line = {"step": step, **finite, **({"samples": samples[:SAMPLES]} if samples else {})}
        with self._path.open("a", encoding="utf-8") as file:
            file.write(json.dumps(line) + "\n")
        for name, value in finite.items():
            self._board.add_scalar(name, value, step)
        if samples:
            # TensorBoard reads Markdown, where an indented line stays text.
            lines = ["    " + printable(" | ".join(map(str, each.values()))) for each in samples[:SAMPLES]]
            is_evaluation = any(name.startswith("dev/") for name in finite)
            self._board.add_text("dev/samples" if is_evaluation else "samples", "\n".join(lines), step)
        self._board.flush()

    def close(self) -> None:
        self._board.close()


def read_log(folder: Path) -> Iterator[dict[str, Any]]:
    """Without the half line that a kill may leave."""
    for text in (folder / LOG).read_bytes().splitlines() if (folder / LOG).is_file() else []:
        try:
            line = json.loads(text)
        except ValueError:
            continue
        if isinstance(line, dict) and isinstance(line.get("step"), int):
            yield line
