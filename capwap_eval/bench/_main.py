"""The capwap-bench command. Each subcommand is the module of its name, whose docstring is its help."""

import argparse
import functools
from collections.abc import Sequence
from types import ModuleType

from capwap_eval._base.command import run_command
from capwap_eval._base.version import __version__
from capwap_eval._core.plugin_files import chosen_reader, load_plugin_files
from capwap_eval.bench import (
    _ab,
    _audit,
    _cache,
    _caption,
    _compare,
    _convert,
    _correlate,
    _demo,
    _doctor,
    _filter,
    _fit,
    _metrics,
    _questions,
    _run,
    _score,
    _serve,
    _setup,
)

_COMMANDS = (
    _score,
    _filter,
    _caption,
    _questions,
    _compare,
    _run,
    _correlate,
    _fit,
    _audit,
    _serve,
    _convert,
    _ab,
    _metrics,
    _doctor,
    _cache,
    _setup,
    _demo,
)


def build_parser() -> argparse.ArgumentParser:
    # No abbreviations: a script's --ref would break on the day that another flag began with those letters.
    parser = argparse.ArgumentParser(
        prog="capwap-bench", description="Find out whether image captions are useful.", allow_abbrev=False
    )
    parser.add_argument("--version", action="version", version=f"capwap-bench {__version__}")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for module in _COMMANDS:
        name = module.__name__.rpartition("._")[2]
        command = commands.add_parser(name, help=module.__doc__, description=module.__doc__, allow_abbrev=False)
        module.add_arguments(command)
        command.set_defaults(run=functools.partial(_with_plugins, module))
    return parser


def _with_plugins(command: ModuleType, arguments: argparse.Namespace) -> int:
    if getattr(arguments, "plugin", None):
        readers = load_plugin_files(arguments.plugin)
        if "reader" in arguments:
            arguments.reader = chosen_reader(readers, arguments.reader)
    return int(command.run(arguments))


def main(argv: Sequence[str] | None = None) -> int:
    return run_command(build_parser().parse_args(argv))
