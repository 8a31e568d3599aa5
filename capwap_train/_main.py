"""The capwap-train command and its flags."""

import argparse
from collections.abc import Callable, Sequence

from capwap_eval._base.command import run_command
from capwap_eval._base.disk import user_path
from capwap_eval._base.version import __version__
from capwap_train import _commands
from capwap_train._allocator import keep_freed_memory

_DEVICE = "cpu, cuda, cuda:N or mps (default: cuda where present)"
_MODEL_NAME = "a hub name, name@revision or folder"
_MOVED_MODEL = "where the image model of the checkpoint's features now is"


def build_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="capwap-train", description="Train image captioners for a purpose.", allow_abbrev=False
    )
    parser.add_argument("--version", action="version", version=f"capwap-train {__version__}")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)

    def command(run: Callable[[argparse.Namespace], int], summary: str) -> Callable[..., object]:
        """Add the command that is named after `run`, and return the function that adds its arguments."""
        added = commands.add_parser(run.__name__, help=summary, description=summary, allow_abbrev=False)
        added.set_defaults(run=run)
        return added.add_argument

    add = command(_commands.features, "Store the features of photographs, or of bottom-up TSV files.")
    add("sources", metavar="SOURCE", nargs="+", type=user_path, help="folders of photographs, or TSV files")
    add("--out", metavar="DIR", type=user_path, required=True, help="the folder to start or to add to")
    add("--model", help=f"an image encoder or a detector: {_MODEL_NAME} (default: {_commands.DEFAULT_MODEL})")
    add("--size", metavar="PIXELS", type=_between(32, 4096), help="default: 224; a detector's shorter side, 800")
    add("--grid", metavar="N", type=_between(1, 31), help="an encoder gives N by N cells and the whole (default: 4)")
    add("--regions", metavar="N", type=_between(1, 1024), help="a detector gives its N best objects (default: 64)")
    add("--device", help=_DEVICE)

    add = command(_commands.run, "Train by a recipe, or resume where it stopped.")
    add("recipe", metavar="RECIPE", help="a TOML file, or a built-in recipe such as cpu")
    add("--set", metavar="KEY=VALUE", nargs="+", action="extend", default=[], help="as in rl.steps=500")

    add = command(_commands.caption, "Caption photographs with a checkpoint.")
    add("checkpoint", metavar="CHECKPOINT", help="a stage's folder, or its best or last")
    add("photos", metavar="PHOTOS", help="a photograph, a folder of them, or a folder of features")
    add("--out", metavar="FILE", type=user_path, help="JSON in COCO's results layout (default: standard output)")
    add("--only", metavar="FILE", help="caption just the images of this file of captions or questions")
    add("--beams", metavar="N", type=_between(1, 256), help="default: the checkpoint's")
    add("--model", help=_MOVED_MODEL)
    add("--device", help=_DEVICE)

    add = command(_commands.diagnose, "Show each word's learned reward, and rewrite from where it drops.")
    add("checkpoint", metavar="CHECKPOINT", help="the folder of the stage adversarial, or its best or last")
    add("photos", metavar="PHOTOS", type=user_path, help="a photograph, a folder of them, or a folder of features")
    add("captions", metavar="CAPTIONS", nargs="?", help="a file of captions, by image id")
    add("--caption", metavar="TEXT", action="append", help="in place of that file, for a single photograph")
    add("--html", metavar="FILE", type=user_path, help="also write a page")
    add("--out", metavar="FILE", type=user_path, help="also write the rewritten captions, in COCO's results layout")
    add("--format", choices=("table", "json"), default="table")
    add("--model", help=_MOVED_MODEL)
    add("--device", help=_DEVICE)

    add = command(_commands.split, "Divide captioned images into train, dev and test.")
    add("captions", metavar="CAPTIONS", nargs="+", type=user_path, help="files of captions, by image id")
    add("--out", metavar="DIR", type=user_path, required=True, help="the folder for the three files")
    published = "Karpathy's standard split, or the published robust one (default: hold out pairs of objects)"
    add("--split-file", metavar="FILE", nargs="+", type=user_path, help=published)
    add("--objects", metavar="FILE", type=user_path, help="labels: only an object that is labelled and named counts")
    add("--dev", metavar="N", type=_between(1, 10**9), help="images to hold out for dev (default: 3%%)")
    add("--test", metavar="N", type=_between(1, 10**9), help="at least this many for test (default: 7%%)")
    add("--seed", metavar="N", type=int, help="for dividing them between the two (default: 0)")
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    arguments = build_parser().parse_args(argv)
    keep_freed_memory()
    return run_command(arguments)


def _between(least: int, most: int) -> Callable[[str], int]:
    def number(text: str) -> int:
        if not least <= int(text) <= most:
            raise argparse.ArgumentTypeError(f"give a number from {least} to {most}")
        return int(text)

    return number
