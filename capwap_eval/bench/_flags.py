"""Flags that several commands share."""

import argparse
from typing import Any

from capwap_eval._base.disk import user_path
from capwap_eval._base.errors import InputError
from capwap_eval._core.chat_models import DEFAULT_JUDGE
from capwap_eval._inputs.reading import parse_columns
from capwap_eval._models.hardware import PRECISIONS
from capwap_eval._models.reader.loading import DEFAULT_CHOICE_READER, DEFAULT_READER

FORMATS = ("table", "json", "csv", "markdown")
SEVERAL: dict[str, Any] = {"nargs": "+", "action": "extend"}
"""For a flag that takes one value or more, and may be repeated."""
CHAT_MODEL = "a vision-language model: a hub name, a folder, or a server as in http://127.0.0.1:8000/v1#name"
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


def add_input_flags(parser: argparse.ArgumentParser, question_sets: bool = False, scores: bool = False) -> None:
    """The arguments of `score`. A command that `scores` has --limit, and calls `take_back_captions` first."""
    formats = "Files are JSON, JSON Lines, CSV, TSV or text, gzipped or not; Parquet; Excel; or a folder or a pattern."
    inputs = parser.add_argument_group("inputs", formats)
    for name, meaning in INPUT_FILES.items():
        flag = f"--{name.replace('_', '-')}"
        if name == "questions" and question_sets:
            inputs.add_argument(flag, metavar="[NAME=]FILE", help="sets of questions", **SEVERAL)
        elif name == "references":
            several = f"{meaning}; several files are read side by side, or one after another if they have ids"
            inputs.add_argument(flag, metavar="FILE", action="append", nargs="+" if scores else 1, help=several)
        else:
            inputs.add_argument(flag, metavar="FILE", action=Once, help=meaning)
    inputs.add_argument(
        "--images", metavar="FOLDER", action=Once, help="the photographs, named by image id; or Parquet"
    )
    add_reading_flags(inputs)
    if scores:
        inputs.add_argument("--limit", metavar="N", type=int, help="score a sample of N images, alike for every system")
    strict = "refuse inputs that cover different images, hold unusable items or are ambiguous"
    inputs.add_argument("--strict", action="store_true", help=strict)
    parser.add_argument(
        "--metrics",
        metavar="SPEC",
        help="names or presets, with options as in qa_f1:no_answer_threshold=2 (default: what the inputs allow)",
        **SEVERAL,
    )
    add_plugin_flag(parser)
    add_reader_flags(parser)
    judging = parser.add_argument_group("judge")
    judging.add_argument("--judge", metavar="MODEL", action=Once, help=f"{CHAT_MODEL} (default: {DEFAULT_JUDGE})")
    add_max_requests_flag(judging)


def add_engine_flags(parser: argparse.ArgumentParser) -> Any:
    group = parser.add_argument_group("engine")
    add = group.add_argument
    add("--engine", choices=("local", "ray"), default="local", help="ray gives each shard to a worker (default: local)")
    add("--address", help="of a Ray cluster (default: RAY_ADDRESS, or else a new one on this machine's loopback)")
    add("--workers", metavar="N", type=int, help="for Ray (default: one for each GPU, or else for each core)")
    return group


def engine_choice(arguments: argparse.Namespace) -> Any:
    from capwap_eval._streaming.engines import EngineChoice

    return EngineChoice(arguments.engine, arguments.address, arguments.workers, arguments.plugin or ())


def add_plugin_flag(parser: argparse.ArgumentParser) -> None:
    meaning = "run this Python file first, for the metrics or the reader that it defines; may be repeated"
    parser.add_argument("--plugin", metavar="FILE.py", type=user_path, action="append", help=meaning)


def add_max_requests_flag(parser: Any) -> None:
    parser.add_argument("--max-requests", metavar="N", type=int, help="the most requests to send to a served model")


def add_reading_flags(parser: Any) -> None:
    columns = "which column plays which role, as in caption=prediction image_id=index; dots reach inside a record"
    parser.add_argument("--columns", metavar="ROLE=COLUMN", help=columns, **SEVERAL)
    rules = "auto (the default) drops reasoning and template tokens; plain, Markdown too; none; or a pattern to keep"
    parser.add_argument("--extract", metavar="RULE", action=Once, help=rules)


def take_back_captions(arguments: argparse.Namespace) -> list[str]:
    """The files of captions. In `--references REFS CAPTIONS`, argparse has given them to the flag."""
    captions = [arguments.captions] if isinstance(arguments.captions, str) else arguments.captions
    if not captions and (group := next((each for each in arguments.references or () if len(each) > 1), None)):
        captions, group[1:] = group[1:], []
    if not captions:
        raise InputError("No captions were given. Name their file before the flags.")
    return list(captions)


def reference_files(arguments: argparse.Namespace) -> Any:
    """One path or a list of them, as `references=` takes it."""
    names = [name for group in arguments.references or () for name in group]
    return list(map(user_path, names)) if len(names) > 1 else next(iter(names), None)


def add_systems_flags(parser: argparse.ArgumentParser, meaning: str, required: bool = True) -> None:
    parser.add_argument("captions", metavar="[NAME=]CAPTIONS", nargs="+" if required else "*", help=meaning)
    parser.add_argument(
        "--common-images", action="store_true", help="where systems cover different images, use those that all have"
    )
    parser.add_argument("--title", metavar="TEXT", help="the heading of the page")


def scoring_arguments(arguments: argparse.Namespace) -> dict[str, Any]:
    """What `add_input_flags` collected, as `score` takes it."""
    names = (*INPUT_FILES, "images", "metrics", "reader", "judge", "max_requests", "device", "precision", "strict")
    found = {"qa_pairs" if name == "questions" else name: getattr(arguments, name) for name in names}
    reading = {"columns": parse_columns(arguments.columns), "extract": arguments.extract}
    return found | reading | {"references": reference_files(arguments)}


def input_files(arguments: argparse.Namespace, *others: str) -> list[tuple[str, Any]]:
    files = [(name.replace("_", " "), getattr(arguments, name)) for name in (*others, *INPUT_FILES)]
    references = [("references", name) for group in arguments.references or () for name in group]
    return [(kind, path) for kind, path in files if kind != "references"] + references


def add_reader_flags(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("reader")
    add = group.add_argument
    default = f"default: {DEFAULT_READER}, and {DEFAULT_CHOICE_READER} for qa_accuracy"
    add("--reader", metavar="MODEL", help=f"a hub name, name@revision, a folder or a server ({default})")
    add_device_flag(group)
    kinds = "fast runs the small models in 8 bits on a CPU; bf16 and fp16 are the reader's. Each changes a few answers"
    add("--precision", choices=PRECISIONS, default="fp32", help=kinds)


def add_device_flag(parser: Any) -> None:
    parser.add_argument("--device", help="cpu, cuda, cuda:N or mps (default: cuda where present)")


def add_format_flag(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--format", choices=FORMATS, default="table", help="what to print (default: table)")
