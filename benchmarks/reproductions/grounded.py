"""The captioners that were trained on `grounded`, beside likelihood and the paper's reward.

DATA and WORK are as for capwap_tables.py. The default reader judges.
"""

import argparse
import functools
from pathlib import Path
from typing import Any

from benchmarks.common import record
from benchmarks.reproductions.capwap_judge import contrast, figure, shown
from benchmarks.reproductions.capwap_runs import TARGETS
from benchmarks.reproductions.capwap_tables import STYLE, Experiment
from capwap_eval import Report, compare
from capwap_eval._base.tables import Table, as_markdown

BASELINES = ("mle", "mle-again")
COMPARED = ("grammar_errors", "chair_s", "chair_i", "cider")
COLUMNS = ("f1", "margin", *COMPARED)


class Comparison:
    def __init__(self, experiment: Experiment) -> None:
        self.experiment = experiment
        self.style = functools.cache(self._style)

    def _style(self, name: str) -> Report:
        return self.experiment.style_report(name, [*STYLE, "chair_i"])

    def usefulness(self, target: str, name: str, baseline: str | None = None) -> dict[str, Any]:
        judged = self.experiment.judged
        pair = [(judged(name, target), judged(baseline, target) if baseline else None)]
        return {"f1": contrast(pair, less_shuffled=False), "margin": contrast(pair, less_shuffled=True)}

    def alone(self, target: str, name: str) -> dict[str, Any]:
        report = self.style(name)
        return self.usefulness(target, name) | {key: figure(report, key) for key in report}

    def less(self, target: str, name: str, baseline: str) -> dict[str, Any]:
        gaps = compare(self.style(name), self.style(baseline))
        return self.usefulness(target, name, baseline) | {
            key: {"value": gaps[key].difference, "interval": gaps[key].interval, "p_value": gaps[key].p_value}
            for key in COMPARED
        }

    def rows(self, target: str) -> dict[str, dict[str, Any]]:
        paper, grounded = f"{target}-rl", f"{target}-grounded"
        gaps = [(paper, "mle"), *((grounded, baseline) for baseline in BASELINES)]
        return {name: self.alone(target, name) for name in (*BASELINES, paper, grounded)} | {
            f"{name} less {baseline}": self.less(target, name, baseline) for name, baseline in gaps
        }


def table(target: str, found: dict[str, dict[str, Any]]) -> Table:
    rows = [[name, *(shown(figures[key]) for key in COLUMNS)] for name, figures in found.items()]
    return Table(target, ["Captioner", *COLUMNS], rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("work", type=Path)
    arguments = parser.parse_args()
    comparison = Comparison(Experiment(arguments.data / "photos", arguments.work))
    found = {target: comparison.rows(target) for target in TARGETS}
    record(found)
    print(as_markdown([table(target, rows) for target, rows in found.items()]))


if __name__ == "__main__":
    main()
