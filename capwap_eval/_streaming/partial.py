"""What one shard adds to a streamed score: its rows by image, and all else that a report counts or hashes."""

import json
import zlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from more_itertools import map_reduce

from capwap_eval._base.errors import InputError
from capwap_eval._core import running
from capwap_eval._core.contract import Rows
from capwap_eval._core.measured import NO_GROUP, by_question_group
from capwap_eval._core.signature import contents_of, hashed_inputs
from capwap_eval._inputs.annotations import caption_group
from capwap_eval._inputs.assembly import ALWAYS_PRESENT
from capwap_eval._inputs.examples import ANNOTATIONS, Example, has_input
from capwap_eval._streaming.engines import Advance
from capwap_eval._streaming.first_pass import Chunks
from capwap_eval._streaming.scorer import Joined, Scorer
from capwap_eval._streaming.shards import Shard
from capwap_eval._streaming.spill import Record, new_spill

WHOLE = ""  # in the place of a group's name
ROWS, MEMBERS, CONTENTS, COVERAGE = "rows", "members", "contents", "coverage"
FLAGS = ("spelling", "shard", "empty", "unreadable")  # the first columns of a coverage record; then one for each input


@dataclass
class Partial:
    path: Path
    widths: dict[str, int] = field(default_factory=dict)  # of each metric's rows
    bad_rows: int = 0
    example: str = ""  # the first of those
    cut: int = 0


def topic(group: str, kind: str, *parts: object) -> str:
    return json.dumps([group, kind, *parts])


def families(scorer: Scorer) -> list[list[str]]:
    """Metrics with the same needs measure the same captions, so their rows are stored side by side."""
    return list(map_reduce(scorer.needs, scorer.needs.__getitem__).values())


def counted_inputs(scorer: Scorer) -> list[str]:
    needed = [name for needs in scorer.needs.values() for need in needs for name in need.split("|")]
    given = scorer.given - {*ALWAYS_PRESENT, *set(scorer.in_columns) - scorer.wanted}
    return [name for name in dict.fromkeys([*ANNOTATIONS, *needed]) if name in given]


def measure_shard(scorer: Scorer, chunks: Chunks, folder: Path, shard: Shard, advance: Advance) -> Partial:
    with new_spill(folder) as (path, spill):
        partial = Partial(path)
        for chunk in chunks(shard):
            joined = scorer.join(chunk)
            measured = scorer.measure(joined)
            places = [f"{shard.path}, row {chunk.numbers[row]}: {why}" for row, why in sorted(joined.problems.items())]
            if scorer.evaluator.settings.strict and (faults := [*places, *joined.unreadable.values()]):
                raise InputError(f"{faults[0]} Mend or remove it, or turn strict off.")
            partial.bad_rows, partial.cut = partial.bad_rows + len(places), partial.cut + joined.cut
            partial.example = partial.example or "".join(places[:1])
            partial.widths |= {key: rows.shape[1] if rows.ndim > 1 else 0 for key, (_, rows) in measured.items()}
            spill.add(_records(scorer, joined, measured, shard))
            advance(len(chunk.records))
    return partial


def _records(
    scorer: Scorer, joined: Joined, measured: Mapping[str, tuple[list[Example], Rows]], shard: Shard
) -> Iterator[Record]:
    keys = {example: item.caption.key for example, item in joined.items.items()}
    in_groups: dict[str, dict[Example, Any]] = {WHOLE: keys}
    for number, family in enumerate(families(scorer)):
        if family[0] not in measured:
            continue
        examples, rows = measured[family[0]][0], {key: measured[key][1] for key in family}
        own = [keys[each] for each in examples]
        for name in {name for key in family for name in hashed_inputs(scorer.prepared.metrics[key])}:
            about = topic(WHOLE, CONTENTS, number, name)
            yield from ((about, text, None) for text in contents_of(name, own, examples))
        yield from _of_rows(scorer, WHOLE, number, own, rows)
        for group, (members, part) in _groups(scorer, examples, rows).items():
            in_groups.setdefault(group, {}).update(dict.fromkeys(members))
            yield from _of_rows(scorer, group, number, [keys[each] for each in members], part)
    inputs = counted_inputs(scorer)
    flags = {
        each: [
            _spelling(each),
            shard.first,
            each.is_empty,
            each in joined.unreadable,
            *(has_input(each, x) for x in inputs),
        ]
        for each in keys
    }
    for group, examples_in in in_groups.items():
        yield from _as_records(topic(group, COVERAGE), [keys[x] for x in examples_in], [flags[x] for x in examples_in])


def _spelling(example: Example) -> int:
    return zlib.crc32(repr(example.image_id.strip() if type(example.image_id) is str else example.image_id).encode())


def _of_rows(
    scorer: Scorer, group: str, family: int, keys: Sequence[str], rows: Mapping[str, Rows]
) -> Iterator[Record]:
    additive = [np.empty((len(keys), 0))]
    for key, own in rows.items():
        metric = scorer.prepared.metrics[key]
        if not metric.set_level:
            additive.append(own)
            continue
        with running.blaming(key, "members()"):
            sets = [set(each) for each in metric.members(own)]
        for number, members in enumerate(sets):
            about = topic(group, MEMBERS, key, number)
            yield from ((about, each, None) for each in [*map(repr, members), ""])  # the last, so that none is empty
    yield from _as_records(topic(group, ROWS, family), keys, np.hstack(additive))


def _as_records(about: str, keys: Sequence[str], rows: Any) -> Iterator[Record]:
    return ((about, key, row.tobytes()) for key, row in zip(keys, np.asarray(rows, "<f8"), strict=True))


def _groups(
    scorer: Scorer, examples: Sequence[Example], rows: Mapping[str, Rows]
) -> dict[str, tuple[list[Example], dict[str, Rows]]]:
    """Whether any question has a group is known only at the end, so those that have none are always listed."""
    asks = "qa_pairs" in scorer.needs[next(iter(rows))]
    if not asks and not scorer.has_groups:
        return {}
    names = [caption_group(each) or NO_GROUP for each in examples]
    if asks and any(pair.group for each in examples for pair in each.qa_pairs or ()):
        parts = [
            (x, *each) for x, name in zip(examples, names, strict=True) for each in by_question_group(x, name).items()
        ]
        examples, names = [each[0] for each in parts], [each[1] for each in parts]
        rows = {key: running.measure(key, scorer.prepared.metrics[key], [each[2] for each in parts]) for key in rows}
    return {
        name: ([examples[each] for each in places], {key: own[places] for key, own in rows.items()})
        for name, places in map_reduce(range(len(names)), names.__getitem__).items()
    }
