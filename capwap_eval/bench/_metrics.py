"""List the installed metrics, presets and attacks."""

import argparse
from typing import Any

from capwap_eval._base.tables import Table
from capwap_eval._core.contract import Metric, needs_among
from capwap_eval._core.extensions import Attack
from capwap_eval._core.options import option_parameters
from capwap_eval._core.registry import registry
from capwap_eval._report.plain import plain
from capwap_eval.bench._flags import add_format_flag, add_plugin_flag
from capwap_eval.bench._output import description_of, formatted


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_plugin_flag(parser)
    add_format_flag(parser)


def run(arguments: argparse.Namespace) -> int:
    targets = {name: entry.target for name, entry in registry.entries().items()}
    metrics = {name: _described(target) for name, target in targets.items() if isinstance(target, type)}
    presets = {name: list(target) for name, target in targets.items() if isinstance(target, tuple)}
    weights = {name: dict(entry.weights) for name, entry in registry.entries().items() if entry.weights}
    attacks = {name: description_of(type(attack)) for name, attack in registry.extensions(Attack).items()}
    rows = [
        [name, ", ".join(each["needs"]), each["direction"], ", ".join(each["options"]), each["description"]]
        for name, each in metrics.items()
    ]
    listed = {"metrics": metrics, "presets": presets, "weights": weights, "attacks": attacks}
    sums = {name: [f"{weight:g}*{spec}" for spec, weight in each.items()] for name, each in weights.items()}
    english = [each["english_only"] for each in metrics.values()]
    shown = [[*row[:3], "yes" if only else "", *row[3:]] for row, only in zip(rows, english, strict=True)]
    tables = [
        Table("Metrics", ["Metric", "Needs", "Better", "English only", "Options", "Meaning"], shown),
        Table("Presets", ["Preset", "Stands for"], [[name, " ".join(each)] for name, each in (presets | sums).items()]),
        Table("Attacks", ["Attack", "Caption"], list(attacks.items())),
    ]
    document = listed | {"problems": registry.problems()}
    header = ["metric", "needs", "direction", "options", "description", "english_only"]
    cells = [[*row, str(only).lower()] for row, only in zip(rows, english, strict=True)]
    print(formatted(arguments.format, lambda: document, lambda: [header, *cells], lambda: tables))
    return 0


def _described(kind: type[Metric]) -> dict[str, Any]:
    parameters = option_parameters(kind)
    options = {name: None if each.default is each.empty else each.default for name, each in parameters.items()}
    return {
        "description": description_of(kind),
        "version": kind.version,
        "needs": [need for need in needs_among(kind, ()) if need not in ("caption", "image_id")],
        "direction": kind.direction,
        "english_only": kind.english_only,
        "bounds": plain(kind.bounds),
        "scale": kind.scale,
        "options": plain(options),
    }
