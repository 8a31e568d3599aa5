"""The capwap-bench command. Each subcommand is the module of its name, whose docstring is its help."""

import argparse
import atexit
import functools
import gc
import importlib
import sys
from collections.abc import Sequence
from types import ModuleType

from capwap_eval._base.command import run_command
from capwap_eval._base.version import __version__
from capwap_eval._core.plugin_files import chosen_reader, load_plugin_files

_COMMANDS = """
    score filter caption questions compare run correlate fit audit serve convert ab metrics doctor cache setup demo
""".split()


def build_parser(names: Sequence[str] = _COMMANDS) -> argparse.ArgumentParser:
    # No abbreviations: a script's --ref would break on the day that another flag began with those letters.
    parser = argparse.ArgumentParser(
        prog="capwap-bench", description="Find out whether image captions are useful.", allow_abbrev=False
    )
    parser.add_argument("--version", action="version", version=f"capwap-bench {__version__}")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for name in names:
        module = importlib.import_module(f"capwap_eval.bench._{name}")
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


def _skip_last_collection() -> None:
    if "torch" not in sys.modules:  # its triton would report every object that is left as a leak
        gc.freeze()


def main(argv: Sequence[str] | None = None) -> int:
    """Only the command that is named is imported, since a short run is mostly start-up."""
    if argv is None:  # the process is ours: the collector need not walk over its modules, now or at exit
        argv = sys.argv[1:]
        gc.freeze()
        gc.set_threshold(50_000)
        atexit.register(_skip_last_collection)
    names = [name for name in argv[:1] if name in _COMMANDS] or _COMMANDS
    return run_command(build_parser(names).parse_args(argv))
