"""A report as tables for people, on the scale that papers use."""

from collections.abc import Mapping, Sequence
from typing import Any

from capwap_eval._base.errors import counted
from capwap_eval._base.tables import Table
from capwap_eval._report.results import Column, Results, Scaled
from capwap_eval._report.statistics import Interval

FEW_IMAGES = 30
SHOWN_GROUPS = 50

_NUMBERS = ("Score", "95% interval", "Images")


def summary_tables(results: Results, inputs: Sequence[Mapping[str, Any]] = ()) -> list[Table]:
    coverage, groups = results.coverage, list(results.groups.items())
    title = f"{counted(coverage['captions'], 'caption')} of {counted(coverage['images'], 'image')}"
    if coverage["empty_captions"]:
        title += f", {coverage['empty_captions']:,} empty"
    match coverage:
        case {"inputs": {"image": {"images_unreadable": int(unreadable)}}} if unreadable:
            title += f", {counted(unreadable, 'unreadable picture')}"
    rows = [[key, *_cells(column)] for key, column in results.columns.items()]
    tables = [Table(title, ["Metric", *_NUMBERS], rows, numeric=_NUMBERS)]
    shown = groups[:SHOWN_GROUPS]
    if shown:
        title = "By group" if shown == groups else f"By group: the first {len(shown)} of {len(groups):,}"
        rows = [[name, key, *_cells(column)] for name, group in shown for key, column in group.columns.items()]
        tables.append(Table(title, ["Group", "Metric", *_NUMBERS], rows, numeric=_NUMBERS))
    fewest = min(column.images for each in (results, *dict(shown).values()) for column in each.columns.values())
    own_notes = dict.fromkeys(column.note for column in results.columns.values() if column.note)
    tables[-1].notes = [*notes_on(results.columns, fewest), *own_notes, *_readers(results.columns)]
    tables[-1].notes += map(line_about, inputs)
    return tables


def line_about(read: Mapping[str, Any]) -> str:
    """An entry of `Report.inputs`, for people."""
    source = f"{read['file']} ({read['layout']})" if read["file"] else read["layout"]
    named = [role if role == column else f"{role}={column}" for role, column in read["columns"].items()]
    columns = f"column{'s' * (len(named) > 1)} {', '.join(named)}" if named else ""
    sizes = [counted(read[f"{unit}s"], unit) for unit in ("image", "caption") if read.get(f"{unit}s") is not None]
    return f"Read {read['input']} from {'; '.join(filter(None, [source, columns, *sizes, *read['notes']]))}."


def notes_on(columns: Mapping[str, Scaled], fewest_images: int) -> list[str]:
    """How to read the numbers of these metrics."""
    by_scale: dict[float, list[str]] = {}
    for key, column in columns.items():
        by_scale.setdefault(column.scale, []).append(key)
    words = {scale: "unscaled" if scale == 1 else f"x{scale:g}" for scale in by_scale}
    usual, *others = sorted(by_scale, key=lambda scale: -len(by_scale[scale]))
    exceptions = "".join(f"; {', '.join(by_scale[scale])}: {words[scale]}" for scale in others)
    notes = [f"Scores are {words[usual]}{exceptions}. Intervals are bootstrapped over images."]
    if lower := [key for key, column in columns.items() if column.direction == "lower"]:
        notes.append(f"Lower is better for {', '.join(lower)}.")
    if fewest_images < FEW_IMAGES:
        notes.append(f"Under {FEW_IMAGES} images an interval is too narrow; one image has none.")
    return notes


def scaled(value: float, scale: float, sign: str = "", digits: int = 2) -> str:
    return f"{value * scale:{sign}z.{digits}f}"


def scaled_interval(interval: Interval | None, scale: float, digits: int = 2) -> str:
    return "n/a" if interval is None else f"[{', '.join(scaled(end, scale, digits=digits) for end in interval)}]"


def with_interval(value: float | None, interval: Interval | None, sign: str = "") -> str:
    """Both in one cell, x100, to one decimal."""
    if value is None:
        return "n/a"
    return scaled(value, 100, sign, 1) + (f" {scaled_interval(interval, 100, 1)}" if interval else "")


def shown_p(p_value: float | None) -> str:
    return "n/a" if p_value is None else "<0.001" if p_value < 0.001 else f"{p_value:.3f}"


def _cells(column: Column) -> list[str]:
    return [scaled(column.value, column.scale), scaled_interval(column.interval, column.scale), f"{column.images:,}"]


def _readers(columns: Mapping[str, Column]) -> list[str]:
    readers = [column.settings.get("reader") for column in columns.values()]
    names = [
        ", ".join(str(reader[part]) for part in ("model", "precision") if part in reader)
        for reader in readers
        if isinstance(reader, dict)
    ]
    return [f"Reader: {name}." for name in dict.fromkeys(names) if name]
