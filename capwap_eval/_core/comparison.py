"""Is the difference between two systems real?"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from capwap_eval._base.errors import InputError, SetupError, counted, show, warn
from capwap_eval._base.specs import find_key
from capwap_eval._base.tables import Table, Tabulated
from capwap_eval._core.measured import pooling_of
from capwap_eval._core.registry import registry
from capwap_eval._core.running import blaming
from capwap_eval._inputs.captions import CUT
from capwap_eval._inputs.examples import STANDARD_INPUTS
from capwap_eval._report.report import Report
from capwap_eval._report.results import Column
from capwap_eval._report.statistics import Pooling, paired_interval, paired_p_value
from capwap_eval._report.summary import notes_on, scaled, scaled_interval


@dataclass(frozen=True)
class Difference:
    """One metric on two systems. A set-level metric has no interval and no p-value."""

    a: float
    b: float
    difference: float
    """a less b."""
    interval: tuple[float, float] | None
    """95%, by the paired bootstrap over images."""
    p_value: float | None
    """Two-sided, by a paired permutation test over images."""


class Comparison(Tabulated[Difference]):
    """What `compare` returns: a `Difference` for each metric. The constructor is not public."""

    def __init__(self, differences: Mapping[str, Difference], table: Table) -> None:
        self._differences, self._table = differences, table

    def __getitem__(self, metric: str) -> Difference:
        return self._differences[find_key(metric, self._differences)]

    def __iter__(self) -> Iterator[str]:
        return iter(self._differences)

    def _tables(self) -> list[Table]:
        return [self._table]


def compare(report_a: Report, report_b: Report) -> Comparison:
    """Test whether the system of `report_a` differs from that of `report_b`, on each metric that both have.

    The result holds a's score less b's, with a confidence interval and a p-value that are paired over images. A metric
    whose version differs between the reports is left out, with a warning. Raises `InputError` if no metric is left, or
    if the reports' signatures say that their numbers are not comparable.

    >>> long, short = score(["a dog runs", "a red cat"], metrics="length"), score(["a", "b"], metrics="length")
    >>> compare(long, short)["length"].difference
    2.0
    """
    for report in (report_a, report_b):
        if not isinstance(report, Report):
            raise InputError(f"{show(report)} is not a report. Give what score() or Report.load(PATH) returns.")
    columns = {key: column for key, column in report_a._results.columns.items() if key in report_b}
    if not columns:
        raise InputError(
            f"The reports have no metric in common: the first has {', '.join(report_a)} and the second "
            f"{', '.join(report_b)}. Score both with the same metrics."
        )
    others = {key: report_b._results.columns[find_key(key, report_b._results.columns)] for key in columns}
    changes = {
        key: found for key in columns if (found := _changed_version(columns[key].signature, others[key].signature))
    }
    named = "; ".join(f"{key} ({change})" for key, change in changes.items())
    columns = {key: column for key, column in columns.items() if key not in changes}
    if not columns:
        raise InputError(f"The scores are not comparable: {named}. Score both systems again with the same version.")
    for key, column in columns.items():
        check_comparable(key, column.signature, others[key].signature)
    _warn_of_cuts(report_a, report_b)
    differences = {key: _difference(key, column, others[key]) for key, column in columns.items()}
    notes = []
    if changes:
        notes.append(f"Left out, because the metric has changed: {named}. Score both systems again to compare it.")
        warn(notes[0])
    return Comparison(differences, _table(differences, columns, notes))


def _warn_of_cuts(*reports: Report) -> None:
    """A report without `inputs` is from before reasoning and template tokens were cut."""
    was_cut = any(CUT in note for report in reports for read in report.inputs for note in read["notes"])
    if was_cut and not all(report.inputs for report in reports):
        warn(
            f"One report dropped {CUT} from its captions, and the other is older and scored any that it had. "
            "Score that system again."
        )


def _changed_version(a: Mapping[str, Any], b: Mapping[str, Any]) -> str | None:
    """How the version of a metric, or of a term of a blend, differs between two signatures of it."""
    if a["metric"] != b["metric"]:
        return None
    first, second = _versions(a), _versions(b)
    for name, version in first.items():
        if second.get(name, version) != version:
            whose = "" if name == a["metric"] else f"its term {name} has "
            return f"{whose}version {version} in the first report and {second[name]} in the second"
    return None


def _versions(signature: Mapping[str, Any]) -> dict[str, Any]:
    provenance = signature.get("provenance")
    terms = provenance.get("terms") if isinstance(provenance, dict) else None
    parts = [signature, *(terms if isinstance(terms, list) else ())]
    return {str(each.get("metric")): each.get("version") for each in parts if isinstance(each, Mapping)}


def check_comparable(key: str, a: Mapping[str, Any], b: Mapping[str, Any]) -> None:
    problem = f"The scores for {key!r} are not comparable"
    if a["image_ids"] != b["image_ids"]:
        raise InputError(
            f"{problem}: the reports cover different images ({a['images']:,} and {b['images']:,}). "
            "Score both systems on the images that they have in common."
        )
    for part in sorted({*a, *b} - {"inputs"}):
        if a.get(part) == b.get(part):
            continue
        if a.get(part) == _as_once_signed(b.get(part)) or b.get(part) == _as_once_signed(a.get(part)):
            warn(f"Only one report records the settings of the model behind {key!r}. Check that they were the same.")
        else:
            raise InputError(
                f"{problem}: the {part} is {a.get(part)} in the first report and {b.get(part)} in the second. "
                "Score both systems with the same settings."
            )
    for name in a["inputs"] | b["inputs"]:
        if a["inputs"].get(name) != b["inputs"].get(name):
            if name in STANDARD_INPUTS:
                raise InputError(f"{problem}: the reports used different {name}. Score both against the same ones.")
            # A field may be the system's own output, such as its confidence.
            warn(f"The field {name!r}, which {key!r} uses, differs between the two reports.")


def _as_once_signed(part: Any) -> Any:
    """Older reports have neither the state of an unsigned reader nor the hash of a model folder's settings."""
    if isinstance(part, Mapping):
        return {key: _as_once_signed(value) for key, value in part.items() if key != "state" or "model" not in part}
    return part.partition("+")[0] if isinstance(part, str) and part.startswith("sha256-") else part


def _difference(key: str, a: Column, b: Column) -> Difference:
    if a.totals is None or b.totals is None:
        return Difference(a.value, b.value, a.value - b.value, None, None)
    if a.totals.keys != b.totals.keys or a.totals.rows.shape != b.totals.rows.shape:
        raise InputError(f"The reports hold different statistics for {key!r} under one signature. Score both again.")
    rows = a.totals.rows, b.totals.rows
    pool = a.pooling or b.pooling or _installed_pooling(key, a.signature)
    return Difference(a.value, b.value, a.value - b.value, paired_interval(*rows, pool), paired_p_value(*rows, pool))


def _installed_pooling(key: str, signature: Mapping[str, Any]) -> Pooling:
    entry = registry.entries().get(signature["metric"])
    kind = entry.target if entry else None
    if not isinstance(kind, type) or kind.version != signature["version"]:
        raise SetupError(
            f"Comparing saved reports on {key!r} needs version {signature['version']} of the metric "
            f"{signature['metric']!r}, which pools its rows in its own way. Install or import its plugin."
        )
    with blaming(key, "__init__()"):
        return pooling_of(key, kind(**signature["options"]))


def _table(differences: Mapping[str, Difference], columns: Mapping[str, Column], left_out: list[str]) -> Table:
    rows = []
    for key, each in differences.items():
        scale = columns[key].scale
        values = scaled(each.a, scale), scaled(each.b, scale), scaled(each.difference, scale, "+")
        p_value = "n/a" if each.p_value is None else f"{each.p_value:.4f}"
        rows.append([key, *values, scaled_interval(each.interval, scale), p_value])
    images = [column.images for column in columns.values()]
    numbers = ["A", "B", "A - B", "95% interval", "p"]
    notes = [*notes_on(columns, min(images)), "p is two-sided, and not corrected for the number of metrics."]
    return Table(f"Paired over {counted(max(images), 'image')}", ["Metric", *numbers], rows, numbers, notes + left_out)
