"""Do one job on each shard: in this process, or on Ray's workers."""

import re
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Protocol, TypeVar

from capwap_eval._base.errors import CapwapWarning, InputError
from capwap_eval._base.progress import progress, without_bars
from capwap_eval._streaming.shards import Shard

_PARTICULARS = re.compile(r"'[^']*'|\"[^\"]*\"|[0-9][0-9,.]*|\S*/\S*")

Result = TypeVar("Result")
Advance = Callable[[int], object]  # takes a number of rows that are done
Job = Callable[[Shard, Advance], Result]


class Engine(Protocol):
    def __call__(self, job: Job[Result], shards: Sequence[Shard], advance: Advance) -> Iterable[tuple[int, Result]]:
        """Each shard's position with its result, in any order. A job may be run twice, and must end the same."""


@dataclass(frozen=True)
class EngineChoice:
    name: str = "local"
    address: str | None = None
    workers: int | None = None
    plugins: Sequence[Path] = field(default_factory=tuple)

    def __post_init__(self) -> None:
        if self.name != "ray" and (self.address or self.workers is not None):
            raise InputError("--workers and --address are for --engine ray. Add that, or leave them out.")
        if self.workers is not None and self.workers < 1:
            raise InputError(f"--workers is {self.workers}. Give 1 or more.")


def in_this_process(job: Job[Result], shards: Sequence[Shard], advance: Advance) -> Iterator[tuple[int, Result]]:
    return ((position, job(shard, advance)) for position, shard in enumerate(shards))


def run(engine: Engine, job: Job[Result], shards: Sequence[Shard], label: str) -> list[Result]:
    """The results in the shards' order, under one bar."""
    with progress(sum(each.rows for each in shards), label, "row") as bar, without_bars():
        found = dict(engine(job, shards, bar.update)) if shards else {}
    return [found[position] for position in range(len(shards))]


@contextmanager
def each_warning_once() -> Iterator[None]:
    """Every batch would repeat it, with other counts and examples."""
    said, show = set(), warnings.showwarning

    def once(message: Warning | str, category: type[Warning], *others: Any, **options: Any) -> None:
        kind = _PARTICULARS.sub("", str(message)) if issubclass(category, CapwapWarning) else str(message)
        if kind not in said:
            said.add(kind)
            show(message, category, *others, **options)

    with warnings.catch_warnings():
        warnings.showwarning = once
        yield
