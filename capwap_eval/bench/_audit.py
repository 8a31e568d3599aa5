"""Attack metrics and rewards with the captions that a policy would find."""

import argparse
import json
from typing import Any

from capwap_eval._agreement.combinations import parse_combinations
from capwap_eval._audit.audit import DEFAULT_LIMIT, audit
from capwap_eval._audit.result import Audit
from capwap_eval._audit.rewards import named_rewards
from capwap_eval._base.tables import as_csv
from capwap_eval.bench._flags import Once, add_format_flag, add_input_flags, scoring_arguments
from capwap_eval.bench._output import for_people


def add_arguments(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("audit")
    group.add_argument(
        "--captions", metavar="FILE", action=Once, help="the honest captions (default: each image's first reference)"
    )
    group.add_argument("--train-questions", metavar="FILE", action=Once, help="the questions that attacks learn from")
    group.add_argument(
        "--attacks", metavar="NAME", nargs="+", action="extend", help="of those that `metrics` lists (default: all)"
    )
    group.add_argument(
        "--limit", metavar="N", type=int, default=DEFAULT_LIMIT, help=f"images to audit (default: {DEFAULT_LIMIT})"
    )
    add_input_flags(parser)
    parser.add_argument(
        "--combine", metavar="SUM", nargs="+", action="extend", help="weighted rewards, such as 'qa_f1 + 0.1*cider'"
    )
    add_format_flag(parser)


def run(arguments: argparse.Namespace) -> int:
    inputs = scoring_arguments(arguments)
    metrics = inputs.pop("metrics")
    rewards = (named_rewards(metrics) if metrics else {}) | parse_combinations(arguments.combine)
    choices = {name: getattr(arguments, name) for name in ("captions", "train_questions", "attacks", "limit")}
    print(_formatted(audit(rewards or None, **choices, **inputs), arguments.format))
    return 0


def _formatted(found: Audit, form: str) -> str:
    intervals = found.intervals
    if form == "json":
        rest = {"intervals": intervals, "examples": found.examples, "skipped": found.skipped}
        return json.dumps({"attacks": dict(found), **rest}, indent=2)
    if form == "csv":
        rows: list[list[Any]] = [["reward", "attack", "attack_wins", "ties", "honest_wins", "images", "low", "high"]]
        rows += [
            [key, name, *each.values(), *intervals[key][name]] for key in found for name, each in found[key].items()
        ]
        return as_csv(rows)
    return for_people(found._tables(), form)
