"""Score shards in bounded memory, with the scores and the signature that `score` gives for the same rows."""

import functools
import json
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack
from dataclasses import dataclass, field
from itertools import accumulate, groupby
from operator import itemgetter
from pathlib import Path
from typing import Any

import numpy as np

from capwap_eval._base.disk import cache_folder, check_writable
from capwap_eval._base.drafts import draft_in
from capwap_eval._base.errors import InputError, counted, show, warn
from capwap_eval._base.progress import announce
from capwap_eval._core import running
from capwap_eval._core.contract import Metric
from capwap_eval._core.measured import NO_GROUP, pooling_of
from capwap_eval._core.signature import digest_of_sorted, hashed_inputs, settings_of, signed_data
from capwap_eval._inputs.assembly import complain
from capwap_eval._report.report import Report
from capwap_eval._report.statistics import Interval, bootstrap_interval
from capwap_eval._streaming import engines, partial
from capwap_eval._streaming.engines import EngineChoice
from capwap_eval._streaming.partial import FLAGS, WHOLE, Partial
from capwap_eval._streaming.scorer import Scorer
from capwap_eval._streaming.shards import JSON_LINES, Shard
from capwap_eval._streaming.spill import Record, opened_spill
from capwap_eval._streaming.stream import Stream, opened_stream, warn_of_cuts
from capwap_eval._streaming.totals import Totals, by_image


class NotStreamableError(InputError):
    """A score in memory may still work."""


@dataclass
class _Column:
    """As the protocol `Column`, with nothing for single captions."""

    value: float
    images: int
    interval: Interval | None
    note: str
    scale: float
    direction: str
    settings: dict[str, Any]
    signature: dict[str, Any]
    per_caption = evidence = ()
    totals = pooling = None


@dataclass
class _Results:
    columns: dict[str, _Column] = field(default_factory=dict)
    coverage: dict[str, Any] = field(default_factory=dict)
    groups: dict[str, "_Results"] = field(default_factory=dict)
    captions = ()


def score_shards(
    shards: Sequence[Shard], label: str, arguments: Mapping[str, Any], choice: EngineChoice, is_asked: bool = True
) -> Report:
    """Unless streaming `is_asked` for, JSON Lines that will not open as a stream may have a layout of another kind."""
    with ExitStack() as stack:
        try:
            scratch = stack.enter_context(_scratch_folder())
            stream = stack.enter_context(opened_stream(shards, label, arguments, choice, scratch))
            if not is_asked and any(each.unreadable for each in stream.shards if each.kind == JSON_LINES):
                raise InputError(f"{label} has lines that are not JSON records.")
        except InputError as error:
            if is_asked or shards[0].kind != JSON_LINES:
                raise
            raise NotStreamableError(f"{label} cannot be streamed.") from error
        for key, metric in stream.scorer.prepared.metrics.items():
            if metric.set_level and type(metric).members is Metric.members:
                raise NotStreamableError(f"The set-level metric {key!r} cannot be streamed, as it has no members().")
        spill = stack.enter_context(opened_spill(scratch / "all"))
        job = functools.partial(partial.measure_shard, stream.scorer, stream.chunks, scratch)
        partials = engines.run(stream.engine, job, stream.shards, "Scoring")
        if sum(each.rows for each in stream.shards) > 10**5:
            announce("Sorting the rows by image, and adding them up.")
        for each in partials:
            spill.take_in(each.path)
        results = _results(stream, spill.by_topic(), {key: x for each in partials for key, x in each.widths.items()})
        _report_gaps(stream, results, partials)
        return Report(results, stream.described(results.coverage["images"]))


def _scratch_folder() -> AbstractContextManager[Path]:
    """In the cache, since the usual temporary folder may be in memory."""
    parent = cache_folder() / "scratch"
    check_writable(parent / "any")
    parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    return draft_in(parent, is_folder=True)


def _results(stream: Stream, topics: Iterable[tuple[str, Iterable[Record]]], widths: Mapping[str, int]) -> _Results:
    """A group's topics come together, with its rows last."""
    scorer, found = stream.scorer, defaultdict[str, _Results](_Results)
    digests, sizes = defaultdict[int, dict[str, str]](dict), defaultdict[tuple[str, str], dict[int, int]](dict)
    for about, records in topics:
        distinct = (key for key, _ in groupby(records, itemgetter(1)))
        match json.loads(about):
            case [_, partial.CONTENTS, family, name]:
                digests[family][name] = digest_of_sorted(distinct)
            case [group, partial.COVERAGE]:
                found[group].coverage = _coverage(stream, records, is_whole=group == WHOLE)
            case [group, partial.MEMBERS, key, number]:
                sizes[group, key][number] = sum(1 for each in distinct if each)
            case [group, partial.ROWS, family]:
                keys, totals = partial.families(scorer)[family], Totals(records)
                for key, end in zip(keys, accumulate(widths[key] for key in keys), strict=True):
                    own = [size for _, size in sorted(sizes[group, key].items())]
                    part = slice(end - widths[key], end)
                    found[group].columns[key] = _column(scorer, key, totals, part, own, digests[family])
    whole = found.pop(WHOLE, _Results())
    grouped = {key for name, each in found.items() if name != NO_GROUP for key in each.columns}
    for each in (whole, *found.values()):
        each.columns = {
            x: each.columns[x] for x in scorer.needs if x in each.columns and (each is whole or x in grouped)
        }
    whole.groups = {
        name: found[name] for name in sorted(found, key=lambda x: (x == NO_GROUP, x)) if found[name].columns
    }
    return whole


def _column(scorer: Scorer, key: str, totals: Totals, part: slice, sizes: list[int], hashes: dict[str, str]) -> _Column:
    metric, interval, note = scorer.prepared.metrics[key], None, ""
    if metric.set_level:
        with running.blaming(key, "value_of_sizes()"):
            value = float(metric.value_of_sizes(sizes))
    else:
        buckets, sums = np.ascontiguousarray(totals.buckets[:, part]), totals.sums[:, part]
        running.pooled_value(key, metric, buckets)  # refuses a metric whose rows do not add up
        value, interval = running.pooled_value(key, metric, sums), bootstrap_interval(buckets, pooling_of(key, metric))
        with running.blaming(key, "note()"):
            note = str(metric.note(sums))
    settings, inputs = (
        settings_of(key, metric, scorer.corpus),
        {x: hashes[x] for x in hashed_inputs(metric) if x in hashes},
    )
    signature = settings | signed_data(metric, scorer.corpus, totals.images, str(totals.ids), inputs)
    return _Column(value, totals.images, interval, note, metric.scale, metric.direction, settings, signature)


def _coverage(stream: Stream, records: Iterable[Record], is_whole: bool) -> dict[str, Any]:
    inputs, counts = partial.counted_inputs(stream.scorer), Counter[str]()
    for keys, rows, owners in by_image(records):
        flags, is_repeat = dict(zip([*FLAGS, *inputs], rows.T, strict=True)), np.diff(owners) == 0
        for place in np.flatnonzero(is_repeat & (np.diff(flags["spelling"]) != 0))[:1]:
            raise NotStreamableError(
                f"{stream.label}: the id of image {show(keys[owners[place]])} is written in two ways, as with two "
                "extensions. Spell them alike, or rename one if they are two images."
            )
        counts.update(captions=len(rows), images=len(keys), empty_captions=int(flags["empty"].sum()))
        counts.update(repeated=int((is_repeat & (np.diff(flags["shard"]) != 0)).sum()))
        counts.update({f"has {name}": len(np.unique(owners[flags[name] > 0])) for name in ("unreadable", *inputs)})
    coverage: dict[str, Any] = {name: counts[name] for name in ("captions", "images", "empty_captions")} | {
        "inputs": {}
    }
    if is_whole and 2 * counts["repeated"] > counts["images"]:
        problem = f"The files of {stream.label} have captions for the same images, as different systems would."
        stream.scorer.evaluator.settings.reading.doubt(problem, "They are scored as one system.", "Name one's files")
    held = {name: len(table.values) for name, table in stream.scorer.evaluator.tables.items() if name != "image"}
    held |= {name: each.images for name, each in stream.scorer.indexed.items()}
    for name in inputs if is_whole else ():
        scored = counts[f"has {name}"]
        coverage["inputs"][name] = {
            "images_scored": scored,
            "images_lacking": counts["images"] - scored,
            "images_without_caption": max(held.get(name, 0) - scored, 0),
        } | ({"images_unreadable": counts["has unreadable"]} if name == "image" and counts["has unreadable"] else {})
    return coverage


def _report_gaps(stream: Stream, results: _Results, partials: Sequence[Partial]) -> None:
    scorer, label, coverage = stream.scorer, stream.label, results.coverage
    coverage["bad_rows"] = sum(each.bad_rows for each in partials)
    example = next((each.example for each in partials if each.example), "")
    if "images" not in coverage:
        raise InputError(f"No row of {label} can be scored. The first is {example}")
    for key in scorer.needs.keys() - results.columns.keys():
        raise InputError(
            f"The metric {key!r} needs {' and '.join(scorer.needs[key])}, and no image of {label} has all of them. "
            "Check that the inputs use the same ids; --columns image_id=NAME chooses their column."
        )
    if example:
        warn(f"{label}: {counted(coverage['bad_rows'], 'bad row')} left out, such as {example}")
    for name, counts in coverage["inputs"].items():
        if counts["images_lacking"] or counts["images_without_caption"]:
            problem = (
                f"{label} has {counted(counts['images_lacking'], 'image')} with a caption but no usable {name}, and "
                f"there are {counts['images_without_caption']:,} with {name} but no caption."
            )
            outcome = f"Scores that need {name} use the {counts['images_scored']:,} that have both."
            complain(problem, outcome, "Make the sets match", scorer.evaluator.settings.strict)
    if coverage["empty_captions"]:
        warn(f"{label}: {counted(coverage['empty_captions'], 'empty caption')}, with no letter or digit.")
    warn_of_cuts(label, sum(each.cut for each in partials))
