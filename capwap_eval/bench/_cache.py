"""Show or clear the cache of models' results."""

import argparse

from capwap_eval._models.store import CHAT, OTHERS, Store, summary_of_store


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--clear", action="store_true", help="forget every result; downloaded models stay")


def run(arguments: argparse.Namespace) -> int:
    for name in (CHAT, OTHERS) if arguments.clear else ():
        Store(name).clear()
    print(summary_of_store())
    return 0
