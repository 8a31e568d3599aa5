"""The whole set of a stream, for the metrics that prepare on it. It is gathered on disk when one first looks at it."""

import functools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby, islice
from operator import itemgetter
from pathlib import Path
from typing import Any

from more_itertools import last

from capwap_eval._base.disk import replacing
from capwap_eval._base.drafts import draft_in
from capwap_eval._core.contract import Corpus
from capwap_eval._inputs.examples import ANNOTATIONS
from capwap_eval._streaming import engines
from capwap_eval._streaming.engines import Advance, Engine
from capwap_eval._streaming.scorer import Scorer
from capwap_eval._streaming.shards import Chunk, Shard
from capwap_eval._streaming.side_inputs import as_stored, from_stored
from capwap_eval._streaming.spill import new_spill, opened_spill

Chunks = Callable[[Shard], Iterator[Chunk]]


@dataclass
class WholeSet:
    """Makes a scorer's corpus. It pickles without its engine, since a worker finds the files that the driver wrote."""

    shards: Sequence[Shard]
    chunks: Chunks
    folder: Path
    engine: Engine = engines.in_this_process

    def __reduce__(self) -> tuple[Any, ...]:
        return WholeSet, (self.shards, self.chunks, self.folder)

    def __call__(self, scorer: Scorer) -> Corpus:
        gather = functools.partial(self._gather, scorer)
        inputs = {name: _OnDisk(self.folder / f"{name}.jsonl", gather) for name in ANNOTATIONS}
        corpus = scorer.evaluator.corpus(**{x: own if x in scorer.given else [] for x, own in inputs.items()})
        corpus.scratch = self.folder
        return corpus

    def _gather(self, scorer: Scorer) -> None:
        """As in memory, an image that has several rows counts once, with the inputs of its last."""
        self.folder.mkdir(parents=True, exist_ok=True)
        missing = set(ANNOTATIONS)
        with draft_in(self.folder, is_folder=True) as draft, opened_spill(draft / "all") as spill:
            job = functools.partial(_spill_inputs, scorer, self.chunks, draft)
            for path in engines.run(self.engine, job, self.shards, "First pass"):
                spill.take_in(path)
            for name, records in spill.by_topic():
                missing.remove(name)
                with replacing(self.folder / f"{name}.jsonl") as file:
                    file.writelines(f"{last(own)[2]}\n".encode() for _, own in groupby(records, itemgetter(1)))
        for name in missing:
            (self.folder / f"{name}.jsonl").touch()


def _spill_inputs(scorer: Scorer, chunks: Chunks, folder: Path, shard: Shard, advance: Advance) -> Path:
    with new_spill(folder) as (path, spill):
        for chunk in chunks(shard):
            spill.add(
                (name, item.caption.key, as_stored(entry))
                for example, item in scorer.join(chunk, has_pictures=False).items.items()
                for name in ANNOTATIONS
                if (entry := getattr(example, name)) is not None
            )
            advance(len(chunk.records))
    return path


class _OnDisk(Sequence[Any]):
    """One entry for each image, in the order of their ids. It is made to be iterated over: an index is slow."""

    def __init__(self, path: Path, gather: Callable[[], None]) -> None:
        self._path, self._gather = path, gather

    def __bool__(self) -> bool:
        return True

    def __iter__(self) -> Iterator[Any]:
        return map(from_stored, self._lines())

    def __len__(self) -> int:
        return self._length

    def __getitem__(self, index: Any) -> Any:
        wanted = range(len(self))[index]
        if isinstance(wanted, int):
            return from_stored(next(islice(self._lines(), wanted, None)))
        found = {number: line for number, line in enumerate(self._lines()) if number in wanted}
        return [from_stored(found[number]) for number in wanted]

    @functools.cached_property
    def _length(self) -> int:
        return sum(1 for _ in self._lines())

    def _lines(self) -> Iterator[str]:
        if not self._path.exists():
            self._gather()
        with self._path.open(encoding="ascii") as file:
            yield from file
