"""The page's examples: the images on which two systems differ most."""

import json
from collections.abc import Mapping, Sequence
from itertools import permutations
from typing import Any

import numpy as np

from capwap_eval._base.images import ImageSource
from capwap_eval._base.pages.rendering import embedded
from capwap_eval._core.caption_set import CaptionSet
from capwap_eval._inspector.evidence import caption_view, evidence_view
from capwap_eval._leaderboard.columns import ColumnView
from capwap_eval._leaderboard.measuring import Column
from capwap_eval._leaderboard.tasks import Task
from capwap_eval._report.statistics import totals_by_image

DEPTH = 10  # for each metric and each two systems, the images where the first leads most
MOST_IMAGES = 1000  # with many systems the lists are cut shorter, to keep the page within this
MOST_LISTED = 10  # of an image's captions and references
PHOTOGRAPH_PIXELS = 280


def choose_examples(
    columns: Sequence[Column],
    shown: Mapping[str, ColumnView],
    systems: Sequence[str],
    photographs: Mapping[str, ImageSource],
) -> dict[str, Any]:
    """The data for the page's script."""
    compared = [(each, names) for each in columns if len(names := [n for n in systems if n in each.cells]) > 1]
    values = [_values_by_image(column, names) for column, names in compared]
    places = [_best_places(*each) for each in values]
    depth = DEPTH
    while depth > 1 and len({key for found in places for key, place in found.items() if place < depth}) > MOST_IMAGES:
        depth -= 1
    tasks: dict[int, dict[str, Any]] = {}
    described = []
    for (column, names), (keys, table), found in zip(compared, values, places, strict=True):
        kept = {key: each for key, each in zip(keys, table.T.tolist(), strict=True) if found.get(key, depth) < depth}
        positions = {name: _positions(column.task.rows[name], kept) for name in systems}
        images = tasks.setdefault(id(column.task), {})
        images |= {key: _image(column.task, positions, key) for key in kept if key not in images}
        described.append(
            {
                "name": column.name,
                "task": list(tasks).index(id(column.task)),
                "systems": [systems.index(name) for name in names],
                "scale": column.metric.scale,
                "digits": shown[column.name].digits,
                "direction": column.metric.direction,
                "compared": len(keys),
                "higher": [_exceeds(row, table).sum(axis=1).tolist() for row in table],  # on how many, by pair
                "images": [
                    {
                        "key": key,
                        "values": [float(f"{value:.6g}") for value in each],
                        "evidence": _evidence(column, names, positions, key),
                    }
                    for key, each in kept.items()
                ],
            }
        )
    wanted = {key: photographs[key] for images in tasks.values() for key in images if key in photographs}
    return {
        "depth": depth,
        "systems": list(systems),
        "columns": described,
        "tasks": [list(images.items()) for images in tasks.values()],
        "photographs": list(embedded(wanted, PHOTOGRAPH_PIXELS).items()),
    }


def _values_by_image(column: Column, names: Sequence[str]) -> tuple[list[str], Any]:
    """The images that all these systems have a value for, and those values, a row a system."""
    means = []
    for name in names:
        pairs = zip(column.task.rows[name].items, column.cells[name].per_caption, strict=True)
        keys, values = zip(*((item.key, value) for item, value in pairs if value is not None), strict=True)
        totals = totals_by_image(keys, np.array(values)[:, None])
        means.append(dict(zip(totals.keys, totals.rows[:, 0].tolist(), strict=True)))
    common = [key for key in means[0] if all(key in each for each in means)]
    return common, np.array([[each[key] for key in common] for each in means])


def _exceeds(first: Any, second: Any) -> Any:
    """By more than a rounding error."""
    return (first > second) & ~np.isclose(first, second, rtol=1e-9, atol=0)


def _best_places(keys: Sequence[str], table: Any) -> dict[str, int]:
    """Each image's best place in any pair's list."""
    # Ties go to the images that divide the systems most, which serve many pairs at once.
    order = np.argsort(-table.std(axis=0), kind="stable")
    places: dict[str, int] = {}
    for a, b in permutations(table[:, order], 2):
        for place, index in enumerate(np.argsort(b - a, kind="stable")[:DEPTH]):
            if a[index] > b[index]:
                places[keys[order[index]]] = min(place, places.get(keys[order[index]], place))
    return places


def _positions(system: CaptionSet, keys: Mapping[str, Any]) -> dict[str, list[int]]:
    found: dict[str, list[int]] = {key: [] for key in keys}
    for position, item in enumerate(system.items):
        if item.key in found:
            found[item.key].append(position)
    return found


def _image(task: Task, positions: Mapping[str, Mapping[str, list[int]]], key: str) -> dict[str, Any]:
    examples = [[task.rows[name].examples[each] for each in found[key]] for name, found in positions.items()]
    references = examples[0][0].references or task.references.get(key, ())
    return {
        "id": str(examples[0][0].image_id),
        "references": references[:MOST_LISTED],
        "captions": [
            [caption_view(task.rows[name].items[each]) for each in found[key][:MOST_LISTED]]
            for name, found in positions.items()
        ],
        "counts": {"references": len(references), "captions": list(map(len, examples))},
    }


def _evidence(
    column: Column, names: Sequence[str], positions: Mapping[str, Mapping[str, list[int]]], key: str
) -> list[list[Any]]:
    """For each system, that of each of its captions."""

    def view(name: str, position: int) -> Any:
        system, findings = column.task.rows[name], json.loads(column.cells[name].evidence[position])
        return evidence_view(system.items[position], {column.name: findings}, system.examples[position].qa_pairs)

    return [[view(name, position) for position in positions[name][key][:MOST_LISTED]] for name in names]
