"""The leaderboard as one JSON document. docs/reference/formats.md lists its keys."""

import functools
import json
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

from more_itertools import unique_everseen

from capwap_eval._base.errors import InputError, PluginError, errors_about
from capwap_eval._base.progress import progress
from capwap_eval._base.version import __version__
from capwap_eval._core.comparison import check_comparable
from capwap_eval._core.measured import description_of, pooling_of
from capwap_eval._leaderboard.cells import BREAKDOWNS, Figure
from capwap_eval._leaderboard.measuring import Column
from capwap_eval._leaderboard.ranking import PairedTest, paired_tests, rank
from capwap_eval._leaderboard.tasks import control_name
from capwap_eval._report.statistics import LEVEL

FORMAT = "capwap-leaderboard"
FORMAT_VERSION = 1


def make_document(title: str, systems: Sequence[str], columns: Sequence[Column]) -> dict[str, Any]:
    errors, described = [], {}
    with progress(len(columns), "Comparing", "metric") as bar:
        for column in columns:
            by_message: dict[str, list[str]] = {}
            for row, failure in column.failures.items():
                by_message.setdefault(str(failure), []).append(row)
            if column.cells:
                described[column.name] = found = _described(column)
                try:
                    _add_tests(found, column, [name for name in systems if name in column.cells])
                except (InputError, PluginError) as error:
                    by_message[str(error)] = list(column.cells)
            errors += [{"column": column.name, "systems": rows, "message": text} for text, rows in by_message.items()]
            bar.update()
    rows = dict.fromkeys(row for column in columns for row in column.task.rows)
    return {
        "format": FORMAT,
        "format_version": FORMAT_VERSION,
        "written_by": __version__,
        "title": title,
        "level": LEVEL,
        "systems": _best_first(systems, list(described.values())),
        "controls": [row for row in rows if row not in systems],
        "columns": described,
        "errors": errors,
        "inputs": list(unique_everseen((entry for column in columns for entry in column.task.read), key=json.dumps)),
    }


def _described(column: Column) -> dict[str, Any]:
    def numbers(figure: Figure) -> dict[str, Any]:
        unranked: dict[str, Any] = {"rank": None, "beaten_in_rank": [], "against_control": None}
        return {"value": figure.value, "interval": figure.interval, "images": figure.images, **unranked}

    first = next(iter(column.cells.values()))
    cells = {
        row: numbers(cell.whole)
        | {"note": cell.note}
        | {kind: {name: numbers(each) for name, each in parts.items()} for kind, parts in cell.parts.items()}
        for row, cell in column.cells.items()
    }
    return {
        "metric": column.key,
        "questions": column.task.questions,
        "direction": column.metric.direction,
        "scale": column.metric.scale,
        "signature": first.signature,
        "agreement": agreement_of(first.signature),
        "cells": cells,
        "comparisons": [],
        "description": description_of(column.metric),
    }


def _add_tests(described: dict[str, Any], column: Column, systems: list[str]) -> None:
    cells, direction, pool = column.cells, column.metric.direction, pooling_of(column.key, column.metric)
    for name in systems[1:]:
        with errors_about(f"{systems[0]} and {name}"):
            check_comparable(column.name, cells[systems[0]].signature, cells[name].signature)
    controls = [row for row in cells if row not in systems]
    own = {name: control_name(name) if control_name(name) in controls else controls[0] for name in systems if controls}

    def compare(figures: Mapping[str, Figure], entries: Mapping[str, dict[str, Any]]) -> list[PairedTest]:
        ranks, tests = rank({name: figures[name] for name in systems if name in figures}, direction, pool)
        for name, standing in _standings(ranks, tests).items():
            entries[name].update(standing)
        for each in paired_tests(figures, [pair for pair in own.items() if figures.keys() >= set(pair)], pool):
            entries[each.a]["against_control"] = asdict(each)
        return tests

    tests = compare({row: cell.whole for row, cell in cells.items()}, described["cells"])
    described["comparisons"] = list(map(asdict, tests))
    for kind in BREAKDOWNS:
        for part in dict.fromkeys(part for name in systems for part in cells[name].parts[kind]):
            figures = {row: cell.parts[kind][part] for row, cell in cells.items() if part in cell.parts[kind]}
            compare(figures, {row: described["cells"][row][kind][part] for row in figures})


def _standings(ranks: dict[str, int], tests: list[PairedTest]) -> dict[str, dict[str, Any]]:
    """A chain of close systems shares a rank, though its ends may differ."""
    beaten_by: dict[str, list[str]] = {name: [] for name in ranks}
    for each in tests if ranks else ():
        if each.significant and ranks[each.a] == ranks[each.b]:
            beaten_by[each.b].append(each.a)
    return {name: {"rank": place, "beaten_in_rank": beaten_by[name]} for name, place in ranks.items()}


def _best_first(systems: Sequence[str], columns: list[dict[str, Any]]) -> list[str]:
    """By the first column that has a direction."""
    for column in columns:
        if column["direction"] != "neither":
            sign, cells = 1 if column["direction"] == "lower" else -1, column["cells"]
            return sorted(systems, key=lambda name: (0, sign * cells[name]["value"]) if name in cells else (1, 0))
    return list(systems)


def agreement_of(signature: Mapping[str, Any]) -> dict[str, Any]:
    """A metric's agreement with each set of human ratings, if it was measured with this version, options and model."""
    matches = (each["sets"] for each in _published_agreement() if _identity(each["settings"]) == _identity(signature))
    return next(matches, {})


@functools.cache
def _published_agreement() -> list[dict[str, Any]]:
    return list(json.loads(Path(__file__).with_name("agreement.json").read_text(encoding="utf-8"))["metrics"])


def _identity(settings: Mapping[str, Any]) -> list[Any]:
    reader = settings.get("reader", {})  # at any precision
    return [*map(settings.get, ("metric", "version", "options", "provenance")), *map(reader.get, ("model", "revision"))]
