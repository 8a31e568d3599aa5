"""The inspector's page, from a report that was just measured."""

import json
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from capwap_eval._base.disk import write_atomically
from capwap_eval._base.errors import counted, some_of, warn
from capwap_eval._base.pages.rendering import embedded, render
from capwap_eval._base.progress import progress
from capwap_eval._core.measured import Measured, description_of
from capwap_eval._inspector.evidence import (
    FAULTS,
    Findings,
    caption_view,
    evidence_view,
    findings_of,
    marks_in,
    verdict_of,
)
from capwap_eval._report.report import Report
from capwap_eval._report.summary import summary_tables

MOST_CAPTIONS = 20_000
MOST_CHARACTERS = 100_000_000  # of captions and evidence; a browser cannot parse a text of 512 MB
PIXELS = {200: 560, 1000: 360, 6000: 256, MOST_CAPTIONS: 160}  # a thumbnail's longer side, by the number of pictures

# The folders of a path in a metric's options or in a note, but not those of a URL or of a model's name.
_FOLDERS = re.compile(r"""(?<=["'])(?:~?/|[A-Za-z]:\\)[^"']*[/\\]|(?<![^\s=(])(?:~?/|[A-Za-z]:\\)(?! )[^=,"']*[/\\]""")


def write_page(path: Path, report: Report) -> None:
    measured, inputs = report._results, report.inputs
    assert isinstance(measured, Measured), "a saved report has no pictures"
    findings = {key: findings_of(column) for key, column in measured.columns.items()}
    first = _first_metric(measured, findings)
    rows = _rows(measured, findings, first)
    pictures, notes = _pictures(measured, rows, any(each["input"] == "images" for each in inputs))
    if len(rows) < len(measured.items):
        notes.insert(
            0,
            f"The page holds only the first {len(rows):,} of the {len(measured.items):,} captions, "
            f"{'lowest' if measured.columns[first].direction == 'neither' else 'worst'} first by {first}. "
            "The table is for all of them, and --per-caption writes them all.",
        )
        warn(notes[0])
    names = _names(measured)
    metrics = [
        {
            "name": names[key],
            "scale": column.scale,
            "direction": column.direction,
            "description": description_of(column.metric),
        }
        for key, column in measured.columns.items()
    ]
    source = next((each["file"] for each in inputs if each["input"] == "captions"), None)
    page = render(
        "inspector",
        title=f"The captions of {source}" if source else "Captions",
        data={
            "metrics": metrics,
            "first": list(measured.columns).index(first),
            "rows": [rows[position] for position in sorted(rows)],
            "pictures": list(pictures.items()),
        },
        folder=Path(__file__).parent,
        tables=summary_tables(measured, inputs),
        cautions=notes,
        verdicts=marks_in(row["evidence"] for row in rows.values()),
        without_folders=_without_folders,
    )
    write_atomically(path, [page])


def _first_metric(measured: Measured, findings: Mapping[str, Sequence[Findings]]) -> str:
    """The one to sort by: the first that finds faults, or else the first that has a better and a worse."""
    directed = [key for key, column in measured.columns.items() if column.direction != "neither"]
    finding = (key for key in directed if any(verdict_of(each) in FAULTS for own in findings[key] for each in own))
    return next(finding, [*directed, *measured.columns][0])


def _rows(measured: Measured, findings: Mapping[str, Sequence[Findings]], first: str) -> dict[int, dict[str, Any]]:
    """By position. Where not all fit, the worst are kept."""
    values, sign = measured.columns[first].per_caption, -1 if measured.columns[first].direction == "lower" else 1
    order = sorted(range(len(values)), key=lambda at: (values[at] is None, sign * (values[at] or 0)))[:MOST_CAPTIONS]
    names = _names(measured)
    rows, size = {}, 0
    with progress(len(order), "Marking", "caption") as bar:
        for position in order:
            item, own = measured.items[position], {names[key]: each[position] for key, each in findings.items()}
            scores = (column.per_caption[position] for column in measured.columns.values())
            rows[position] = caption_view(item) | {
                "id": str(item.image_id),
                "key": item.key,
                "values": [value and float(f"{value:.10g}") for value in scores],
                "evidence": evidence_view(item, own, measured.examples[position].qa_pairs),
            }
            bar.update()
            if (size := size + len(json.dumps(rows[position]))) > MOST_CHARACTERS:
                break
    return rows


def _pictures(measured: Measured, rows: Mapping[int, Any], were_given: bool) -> tuple[dict[str, str], list[str]]:
    """Thumbnails by image, and what to say of those that are not there."""
    sources = {measured.items[at].key: picture for at in rows if (picture := measured.examples[at].picture)}
    pixels = next(pixels for most, pixels in PIXELS.items() if len(sources) <= most)
    pictures = embedded(sources, pixels, "WEBP")
    lacking = {row["key"]: row["id"] for row in rows.values() if row["key"] not in pictures}
    dropped = set(map(str, measured.coverage["inputs"].get("image", {}).get("unreadable", ())))
    unreadable = [name for key, name in lacking.items() if key in sources or name in dropped]
    missing = [name for key, name in lacking.items() if key not in sources and name not in dropped]
    notes = [f"{counted(len(unreadable), 'picture')} could not be read: {some_of(unreadable)}."] if unreadable else []
    if missing and (sources or were_given):
        notes.append(f"No picture was found for {counted(len(missing), 'image')}: {some_of(missing)}.")
    return pictures, notes


def _names(measured: Measured) -> dict[str, str]:
    """The metrics' keys without their folders. Two that differ only there are numbered."""
    names = list(map(_without_folders, measured.columns))
    return {
        key: name if names.count(name) == 1 else f"{name} ({number})"
        for number, (key, name) in enumerate(zip(measured.columns, names, strict=True), start=1)
    }


def _without_folders(text: str) -> str:
    return _FOLDERS.sub("…/", text)
