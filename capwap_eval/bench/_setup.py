"""Install the programs and data that some metrics need, into the cache folder."""

import argparse

from capwap_eval._base.errors import SetupError, chosen_from
from capwap_eval._base.progress import announce
from capwap_eval._core.extensions import Resource, set_up
from capwap_eval._core.registry import registry
from capwap_eval.bench._flags import add_format_flag
from capwap_eval.bench._output import description_of, print_checks


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("names", metavar="NAME", nargs="*", help="what to install; doctor lists them (default: all)")
    add_format_flag(parser)


def run(arguments: argparse.Namespace) -> int:
    resources = registry.extensions(Resource)
    for name in arguments.names:
        chosen_from(resources, name, "program or data to set up")
    rows = [[name, *_attempt(resources[name])] for name in dict.fromkeys(arguments.names or resources)]
    return print_checks("Set-up", rows, arguments.format)


def _attempt(resource: Resource) -> tuple[str, str]:
    """One failure does not stop the others."""
    try:
        return "ok", str(resource.find())
    except SetupError:
        announce(f"Setting up {resource.name}. {description_of(type(resource))}")
    try:
        return "ok", str(set_up(resource))
    except SetupError as error:
        return "problem", str(error)
