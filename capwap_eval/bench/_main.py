"""The capwap-bench command. Each subcommand is a module, whose docstring is its help."""

import argparse
from collections.abc import Sequence

from capwap_eval._base.command import run_command
from capwap_eval._base.version import __version__
from capwap_eval.bench import _ab, _audit, _convert, _correlate, _demo, _doctor, _fit, _metrics, _run, _score, _setup

_COMMANDS = {
    "score": _score,
    "run": _run,
    "correlate": _correlate,
    "fit": _fit,
    "audit": _audit,
    "convert": _convert,
    "ab": _ab,
    "metrics": _metrics,
    "doctor": _doctor,
    "setup": _setup,
    "demo": _demo,
}


def build_parser() -> argparse.ArgumentParser:
    # No abbreviations: a script's --ref would break on the day that another flag began with those letters.
    parser = argparse.ArgumentParser(
        prog="capwap-bench", description="Find out whether image captions are useful.", allow_abbrev=False
    )
    parser.add_argument("--version", action="version", version=f"capwap-bench {__version__}")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for name, module in _COMMANDS.items():
        command = commands.add_parser(name, help=module.__doc__, description=module.__doc__, allow_abbrev=False)
        module.add_arguments(command)
        command.set_defaults(run=module.run)
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    return run_command(build_parser().parse_args(argv))
