"""Attack metrics and rewards with the captions that a policy would find."""

import argparse
from collections.abc import Iterator
from typing import Any

from capwap_eval._audit.audit import DEFAULT_LIMIT, audit
from capwap_eval._audit.audited import named_rewards
from capwap_eval._audit.result import Audit
from capwap_eval._core.weights import parse_combinations
from capwap_eval.bench._flags import SEVERAL, Once, add_format_flag, add_input_flags, scoring_arguments
from capwap_eval.bench._output import formatted


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("audit").add_argument
    add("--captions", metavar="FILE", action=Once, help="the honest captions (default: each image's first reference)")
    add("--sentences", metavar="N", type=int, default=1, help="or a paragraph of its first N references")
    add("--train-questions", metavar="FILE", action=Once, help="the questions that attacks learn from")
    add("--attacks", metavar="NAME", help="of those that `metrics` lists (default: all)", **SEVERAL)
    add("--limit", metavar="N", type=int, default=DEFAULT_LIMIT, help=f"images to audit (default: {DEFAULT_LIMIT})")
    add_input_flags(parser)
    parser.add_argument("--combine", metavar="SUM", help="weighted rewards, such as 'qa_f1 + 0.1*cider'", **SEVERAL)
    add_format_flag(parser)


def run(arguments: argparse.Namespace) -> int:
    inputs = scoring_arguments(arguments)
    metrics = inputs.pop("metrics")
    rewards = (named_rewards(metrics) if metrics else {}) | parse_combinations(arguments.combine)
    names = ("captions", "sentences", "train_questions", "attacks", "limit")
    choices = {name: getattr(arguments, name) for name in names}
    found = audit(rewards or None, **choices, **inputs)
    print(formatted(arguments.format, lambda: _document(found), lambda: _rows(found), found._tables))
    return 0


def _document(found: Audit) -> dict[str, Any]:
    rest = {"examples": found.examples, "skipped": found.skipped, "inputs": found.inputs}
    return {"attacks": dict(found), "intervals": found.intervals, **rest}


def _rows(found: Audit) -> Iterator[list[Any]]:
    yield ["reward", "attack", "attack_wins", "ties", "honest_wins", "images", "low", "high"]
    for key, intervals in found.intervals.items():
        for name, shares in found[key].items():
            yield [key, name, *shares.values(), *intervals[name]]
