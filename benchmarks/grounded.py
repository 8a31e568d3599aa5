"""The captioners that were trained on `grounded`, beside likelihood and the paper's reward.

DATA and WORK are as for capwap_tables.py. The default reader judges.
"""

import argparse
import functools
import itertools
from pathlib import Path
from typing import Any

from capwap_eval import Report, compare
from capwap_eval._table import Table, as_markdown
from capwap_judge import contrast, figure, shown
from capwap_runs import GROUNDED, TARGETS
from capwap_tables import STYLE, Experiment
from common import record

TARGET, PAPER = "cocoqa", "cocoqa-rl"
BASELINES = ("mle", "mle-again")
COMPARED = ("grammar_errors", "chair_s", "chair_i", "cider")
COLUMNS = ("f1", "margin", *COMPARED)


class Comparison:
    def __init__(self, experiment: Experiment) -> None:
        self.experiment = experiment
        self.style = functools.cache(self._style)

    def _style(self, name: str) -> Report:
        return self.experiment.style_report(name, [*STYLE, "chair_i"])

    def usefulness(self, name: str, baseline: str | None = None, target: str = TARGET) -> dict[str, Any]:
        judged = self.experiment.judged
        pair = [(judged(name, target), judged(baseline, target) if baseline else None)]
        return {"f1": contrast(pair, less_shuffled=False), "margin": contrast(pair, less_shuffled=True)}

    def alone(self, name: str) -> dict[str, Any]:
        report = self.style(name)
        return self.usefulness(name) | {key: figure(report, key) for key in report}

    def less(self, name: str, baseline: str) -> dict[str, Any]:
        gaps = compare(self.style(name), self.style(baseline))
        return self.usefulness(name, baseline) | {
            key: {"value": gaps[key].difference, "interval": gaps[key].interval, "p_value": gaps[key].p_value}
            for key in COMPARED
        }

    def rows(self) -> dict[str, dict[str, Any]]:
        gaps = [(PAPER, "mle"), *itertools.product(GROUNDED, BASELINES)]
        return {name: self.alone(name) for name in (*BASELINES, PAPER, *GROUNDED)} | {
            f"{name} less {baseline}": self.less(name, baseline) for name, baseline in gaps
        }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("work", type=Path)
    arguments = parser.parse_args()
    comparison = Comparison(Experiment(arguments.data / "photos", arguments.work))
    found = comparison.rows()
    others = {each: comparison.usefulness(GROUNDED[-1], "mle", each) for each in TARGETS if each != TARGET}
    record({TARGET: found, f"{GROUNDED[-1]} less mle, on the other targets": others})
    rows = [[name, *(shown(figures[key]) for key in COLUMNS)] for name, figures in found.items()]
    print(as_markdown([Table(TARGET, ["Captioner", *COLUMNS], rows)]))


if __name__ == "__main__":
    main()
