"""Agreement between raters."""

from collections import Counter
from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np

from capwap_eval._report.statistics import Floats, bootstrap_interval, ratio


def rater_agreement(items: Sequence[Sequence[Sequence[Hashable]]]) -> dict[str, Any] | None:
    """For each item, its units; for each unit, each rater's verdict. None where no unit has two raters."""
    counts = [found for item in items if (found := [Counter(unit) for unit in item if len(unit) > 1])]
    if not counts:
        return None
    verdicts = sorted({verdict for item in counts for unit in item for verdict in unit}, key=repr)
    rows = np.array([np.sum([_coincidences(unit, verdicts) for unit in item], axis=0) for item in counts])
    total = rows.sum(axis=0, keepdims=True)
    varies = len(verdicts) > 1
    return {
        "items": len(rows),
        "observed": float(ratio(total)[0]),
        "alpha": float(_alpha(total)[0]) if varies else None,
        "interval": bootstrap_interval(rows, _alpha) if varies else None,
    }


def _coincidences(unit: Counter[Hashable], verdicts: Sequence[Hashable]) -> list[float]:
    """Agreeing pairs, weighted as Krippendorff does; the number of verdicts; and the number of each."""
    agreeing = sum(count * (count - 1) for count in unit.values()) / (unit.total() - 1)
    return [agreeing, unit.total(), *(unit[verdict] for verdict in verdicts)]


def _alpha(sums: Floats) -> Floats:
    """Krippendorff's, for nominal verdicts: one less the observed disagreement over the expected."""
    agreeing, count = sums[:, 0], sums[:, 1]
    expected = count**2 - (sums[:, 2:] ** 2).sum(axis=1)
    disagreement = np.divide((count - 1) * (count - agreeing), expected, out=np.zeros(len(sums)), where=expected > 0)
    alpha: Floats = 1 - disagreement
    return alpha
