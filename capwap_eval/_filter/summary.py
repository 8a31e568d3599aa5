"""What a run of `filter` kept, and how each metric is distributed: as a document, and as tables for people."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any

import numpy as np

from capwap_eval._base.errors import counted
from capwap_eval._base.tables import Table
from capwap_eval._filter.folder import FORMAT_VERSION, ShardFiles
from capwap_eval._filter.ranks import at_ranks
from capwap_eval._filter.rules import Rule
from capwap_eval._report.statistics import Floats
from capwap_eval._report.summary import line_about

BINS, BAR = 12, 30
PERCENTILES = {"min": 0, "p1": 0.01, "median": 0.5, "p99": 0.99, "max": 1}


@dataclass(frozen=True)
class Values:
    """Those of all the rows that are not bad, on disk."""

    files: Sequence[ShardFiles]
    keys: list[str]

    def blocks(self) -> Iterator[Floats]:
        return (block for each in self.files for block in each.blocks(len(self.keys)))

    def at_ranks(self, key: str, ranks: Sequence[int]) -> list[float]:
        return at_ranks(lambda: (block[:, self.keys.index(key)] for block in self.blocks()), ranks)

    def with_thresholds(self, rules: Sequence[Rule], rows: int) -> list[Rule]:
        return [replace(x, threshold=self.at_ranks(x.spec, [x.rank(rows)])[0]) if x.share else x for x in rules]


def summary_of(
    values: Values, rules: Sequence[Rule], counts: Mapping[str, int], columns: Sequence[str]
) -> dict[str, Any]:
    rows, keys = counts["scored"], values.keys
    ranks = [round(share * (rows - 1)) for share in PERCENTILES.values()]
    marks = [dict(zip(PERCENTILES, values.at_ranks(key, ranks), strict=True)) for key in keys]
    edges = list(map(_edges, marks))
    bins = [np.zeros((2, len(each) - 1), np.int64) for each in edges]
    passing, sums = np.zeros(len(rules), np.int64), np.zeros((2, len(keys)))
    for block in values.blocks():
        passes = np.array([each.passes(block[:, keys.index(each.spec)]) for each in rules], bool)
        passes = passes.reshape(len(rules), len(block))
        passing += passes.sum(axis=1)
        for side, part in enumerate((block, block[passes.all(axis=0)])):
            sums[side] += part.sum(axis=0)
            for own, column, ends in zip(bins, part.T, edges, strict=True):
                own[side] += np.bincount(np.searchsorted(ends[1:-1], column, side="right"), minlength=own.shape[1])
    kept = int(bins[0][1].sum())
    metrics = {
        key: {"column": name, "mean": total / rows, "mean_kept": of_kept / kept if kept else None, **own}
        | {"histogram": {"edges": ends, "rows": found[0].tolist(), "kept": found[1].tolist()}}
        for key, name, (total, of_kept), own, ends, found in zip(
            keys, columns, sums.T.tolist(), marks, edges, bins, strict=True
        )
    }
    return {
        "format": "capwap-filter-summary",
        "format_version": FORMAT_VERSION,
        **{name: counts[name] for name in ("shards", "rows", "bad")},
        "kept": kept,
        "dropped": rows - kept,
        "rules": [
            {"rule": str(each), "threshold": each.threshold, "passing": number}
            for each, number in zip(rules, passing.tolist(), strict=True)
        ],
        "metrics": metrics,
    }


def _edges(marks: Mapping[str, float]) -> list[float]:
    """Round steps over the middle 98%, so that one outlier cannot flatten the rest. The end bins take all beyond."""
    low, high = (marks["p1"], marks["p99"]) if marks["p1"] < marks["p99"] else (marks["min"], marks["max"])
    if (span := high - low) <= 1e-12 * max(abs(low), abs(high), 1e-100):
        return [marks["min"], marks["max"]]
    unit = 10.0 ** math.floor(math.log10(span / BINS))
    step = next(unit * each for each in (1, 2, 5, 10, 20) if unit * each * BINS >= span)
    if span > 1 and all(map(float.is_integer, marks.values())):
        step = max(step, 1)
    inner = (float(f"{each * step:.13g}") for each in range(math.floor(low / step), math.floor(high / step) + 1))
    return [marks["min"], *(each for each in inner if marks["min"] < each <= marks["max"]), marks["max"]]


def summary_tables(summary: Mapping[str, Any]) -> list[Table]:
    def with_share(number: int) -> list[str]:
        return [f"{number:,}", f"{number / summary['rows']:.1%}"]

    names = {"kept": "Kept", "dropped": "Dropped by the rules", "bad": "Bad, and set aside"}
    rows = [[name, *with_share(summary[key])] for key, name in names.items()]
    for each in summary["rules"]:
        bound = f" (threshold {each['threshold']:.6g})" * each["rule"].endswith("%")
        rows.append([f"Pass {each['rule']}{bound}", *with_share(each["passing"])])
    title = f"{counted(summary['rows'], 'row')} in {counted(summary['shards'], 'shard')}"
    tables = [Table(title, ["Rows", "Number", "Share"], rows, ("Number", "Share"))]
    tables += [_histogram(key, each) for key, each in summary["metrics"].items()]
    tables[-1].notes = ["Values are on each metric's own scale, not x100.", *map(line_about, summary["inputs"])]
    return tables


def _histogram(key: str, metric: Mapping[str, Any]) -> Table:
    edges, counts, kept = metric["histogram"].values()
    rows = []
    for number, ((low, high), total, own) in enumerate(zip(pairwise(edges), counts, kept, strict=True), start=1):
        length, filled = (math.ceil(BAR * each / max(counts)) for each in (total, own))
        span = f"[{low:.6g}, {high:.6g}{']' if number == len(counts) else ')'}"
        rows.append([span, f"{total:,}", f"{own:,}", "#" * filled + "." * (length - filled)])
    of_kept = "" if metric["mean_kept"] is None else f", mean of the kept {metric['mean_kept']:.4g}"
    title = f"{key}: median {metric['median']:.4g}, mean {metric['mean']:.4g}{of_kept}"
    return Table(title, ["Values", "Rows", "Kept", "# is kept"], rows, ("Rows", "Kept"))
