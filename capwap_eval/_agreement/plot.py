"""A figure of agreement: each metric's main statistic, then the spread of its values at each rating."""

import io
import math
import warnings
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from capwap_eval._agreement.coefficients import statistic_name
from capwap_eval._agreement.rated import RatedSet
from capwap_eval._agreement.sample import Sample, chance_of
from capwap_eval._base.disk import write_atomically
from capwap_eval._base.errors import InputError
from capwap_eval._base.extras import require
from capwap_eval._base.tables import printable
from capwap_eval._report.summary import with_interval

_FORMATS = ("png", "svg", "pdf")
_MOST_LEVELS = 9
_ACROSS = 3
_INK = "#1d5f9e"
_STYLE: dict[Any, Any] = {
    "text.parse_math": False,  # "$" in a name is text
    "text.usetex": False,
    "svg.fonttype": "none",
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
}


def plot_format(path: Path) -> str:
    if (suffix := path.suffix[1:].lower()) not in _FORMATS:
        raise InputError(f"Cannot draw to {path}. End its name with .png, .svg or .pdf.")
    require("matplotlib", "A plot")
    return suffix


def save_plot(
    path: Path, judgements: RatedSet, rating: str, samples: Mapping[str, Sample], negated: Collection[str]
) -> None:
    form, content = plot_format(path), io.BytesIO()
    from matplotlib import rc_context
    from matplotlib.figure import Figure

    labelled = [(_short(f"-{key}" if key in negated else key), sample) for key, sample in samples.items()]
    across = min(_ACROSS, len(samples))
    down = math.ceil(len(samples) / across)
    heights = [1 + 0.28 * len(samples), 0.3 + 2.3 * down]
    with rc_context(_STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph")  # a name in a script that the font lacks
        figure: Any = Figure(figsize=(9.5, sum(heights)), layout="constrained")
        top, bottom = figure.subfigures(2, height_ratios=heights)
        top.suptitle(f"Agreement with people: {_short(judgements.title)}, {_short(rating)}", fontweight="bold")
        _draw_intervals(top.subplots(), labelled, judgements.statistic)
        bottom.suptitle("Values at each rating: the median, the quartiles and the central 90%")
        for number, (label, sample) in enumerate(labelled, start=1):
            _draw_spread(bottom.add_subplot(down, across, number), label, sample, judgements)
        figure.savefig(content, format=form, dpi=130)
    write_atomically(path, [content.getvalue()])


def _draw_intervals(axes: Any, samples: list[tuple[str, Sample]], statistic: str) -> None:
    texts = []
    for row, (_, sample) in enumerate(samples):
        value, interval = sample.values[statistic], sample.interval(statistic)
        texts.append(with_interval(value, interval))
        if value is not None:
            axes.plot(100 * value, row, "o", color=_INK, markersize=4)
        if interval:
            axes.plot([100 * end for end in interval], [row, row], color=_INK)
    axes.axvline(100 * chance_of(statistic), color="grey", linestyle=":")
    axes.set_yticks(range(len(samples)), [label for label, _ in samples])
    axes.set_ylim(len(samples) - 0.5, -0.5)
    axes.secondary_yaxis("right").set_yticks(range(len(samples)), texts)
    axes.set_xlabel(f"{statistic_name(statistic)} x100, with its 95% interval; the dotted line is chance")
    axes.grid(axis="x", alpha=0.3)


def _draw_spread(axes: Any, label: str, sample: Sample, judgements: RatedSet) -> None:
    from matplotlib.ticker import MaxNLocator

    in_pairs = judgements.statistic == "accuracy"
    axes.set_title(label)
    if not len(sample.y):
        return
    levels = sample.y
    if len(np.unique(levels)) > _MOST_LEVELS:
        edges = np.asarray(MaxNLocator(_MOST_LEVELS - 1, steps=[1, 2, 5, 10]).tick_values(levels.min(), levels.max()))
        levels = edges[np.abs(levels[:, None] - edges).argmin(axis=1)]
    ticks = np.unique(levels)
    axes.boxplot(
        [sample.x[levels == each] for each in ticks], whis=(5, 95), showfliers=False, medianprops={"color": _INK}
    )
    names = [("first" if each else "second") if in_pairs else f"{each:.3g}" for each in ticks]
    axes.set_xticks(range(1, len(ticks) + 1), names, rotation=45 if len("".join(names)) > 24 else 0)
    axes.set_xlabel(
        "The caption that people prefer" if in_pairs else "Rating" if levels is sample.y else "Nearest rating"
    )
    axes.set_ylabel("The first's lead" if judgements.in_pairs else "Value")


def _short(text: str) -> str:
    return printable(text if len(text) <= 40 else f"{text[:19]}…{text[-20:]}")
