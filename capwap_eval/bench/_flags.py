"""Flags that several commands share."""

import argparse
from typing import Any

from capwap_eval._models.hardware import PRECISIONS
from capwap_eval._models.reader.loading import DEFAULT_READER

FORMATS = ("table", "json", "csv", "markdown")
SEVERAL: dict[str, Any] = {"nargs": "+", "action": "extend"}
"""For a flag that takes one value or more, and may be repeated."""
INPUT_FILES = {
    "questions": "questions with their answers, by image",
    "references": "human captions, by image",
    "objects": "the objects in each image",
    "train_captions": "the captions that the system was trained on",
    "fields": "further values by image, for plugins and for `group`",
}


class Once(argparse.Action):
    """argparse would silently keep only the last of two files."""

    def __call__(
        self, parser: argparse.ArgumentParser, namespace: argparse.Namespace, value: object, flag: str | None = None
    ) -> None:
        if getattr(namespace, self.dest) is not None:
            parser.error(f"{flag} was given twice. Give it once.")
        setattr(namespace, self.dest, value)


def add_input_flags(parser: argparse.ArgumentParser, question_sets: bool = False) -> None:
    """The arguments of `score`."""
    inputs = parser.add_argument_group("inputs", "Files are JSON, JSON Lines, CSV or TSV, and may be gzipped.")
    for name, meaning in INPUT_FILES.items():
        flag = f"--{name.replace('_', '-')}"
        if name == "questions" and question_sets:
            inputs.add_argument(flag, metavar="[NAME=]FILE", help="sets of questions", **SEVERAL)
        else:
            inputs.add_argument(flag, metavar="FILE", action=Once, help=meaning)
    inputs.add_argument("--images", metavar="FOLDER", action=Once, help="the photographs, named by image id")
    inputs.add_argument(
        "--strict", action="store_true", help="refuse inputs that cover different images or hold unusable items"
    )
    parser.add_argument(
        "--metrics",
        metavar="SPEC",
        help="names or presets, with options as in qa_f1:no_answer_threshold=2 (default: what the inputs allow)",
        **SEVERAL,
    )
    add_reader_flags(parser)


def add_systems_flags(parser: argparse.ArgumentParser, meaning: str) -> None:
    parser.add_argument("captions", metavar="[NAME=]CAPTIONS", nargs="+", help=meaning)
    parser.add_argument(
        "--common-images", action="store_true", help="where systems cover different images, use those that all have"
    )
    parser.add_argument("--title", metavar="TEXT", help="the heading of the page")


def scoring_arguments(arguments: argparse.Namespace) -> dict[str, Any]:
    """What `add_input_flags` collected, as `score` takes it."""
    names = (*INPUT_FILES, "images", "metrics", "reader", "device", "precision", "strict")
    return {"qa_pairs" if name == "questions" else name: getattr(arguments, name) for name in names}


def input_files(arguments: argparse.Namespace, *others: str) -> list[tuple[str, Any]]:
    return [(name.replace("_", " "), getattr(arguments, name)) for name in (*others, *INPUT_FILES)]


def add_reader_flags(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("reader").add_argument
    add("--reader", metavar="MODEL", help=f"a hub name, name@revision or folder (default: {DEFAULT_READER})")
    add("--device", help="cpu, cuda, cuda:N or mps (default: cuda where present)")
    add("--precision", choices=PRECISIONS, default="fp32", help="bf16 and fp16 are faster, and change a few answers")


def add_format_flag(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--format", choices=FORMATS, default="table", help="what to print (default: table)")
