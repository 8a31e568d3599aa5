"""capwap-bench score"""

import argparse
import os
from pathlib import Path

from capwap_eval._disk import check_writable, write_atomically
from capwap_eval._errors import InputError
from capwap_eval._score import score
from capwap_eval.bench._flags import Once, add_format_flag, add_reader_flags
from capwap_eval.bench._output import formatted, per_caption_lines

SUMMARY = "Score one system's captions."

_INPUT_FILES = {
    "questions": "questions with their answers, by image",
    "references": "human captions, by image",
    "objects": "the objects in each image",
    "train_captions": "the captions that the system was trained on",
    "fields": "further values by image, for plugins and for `group`",
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    inputs = parser.add_argument_group("inputs", "Files are JSON, JSON Lines, CSV or TSV, and may be gzipped.")
    inputs.add_argument("captions", metavar="CAPTIONS", help="the captions to score")
    for name, meaning in _INPUT_FILES.items():
        inputs.add_argument(f"--{name.replace('_', '-')}", metavar="FILE", action=Once, help=meaning)
    inputs.add_argument("--images", metavar="FOLDER", action=Once, help="the photographs, read only if a metric asks")
    inputs.add_argument(
        "--strict", action="store_true", help="refuse inputs that cover different images or hold unusable items"
    )
    parser.add_argument(
        "--metrics",
        metavar="SPEC",
        nargs="+",
        action="extend",
        help="names or presets, with options as in qa_f1:no_answer_threshold=2 (default: what the inputs allow)",
    )
    add_reader_flags(parser)
    add_format_flag(parser)
    parser.add_argument(
        "--per-caption", metavar="OUT.jsonl", type=_path, help="write each caption's scores and evidence"
    )
    parser.add_argument(
        "--save", metavar="OUT.json", type=_path, help="write the whole report, for Report.load and compare"
    )


def run(arguments: argparse.Namespace) -> int:
    _check_outputs(arguments)
    report = score(
        arguments.captions,
        arguments.questions,
        references=arguments.references,
        objects=arguments.objects,
        images=arguments.images,
        train_captions=arguments.train_captions,
        fields=arguments.fields,
        metrics=arguments.metrics,
        reader=arguments.reader,
        device=arguments.device,
        precision=arguments.precision,
        strict=arguments.strict,
    )
    try:
        if arguments.save:
            report.save(arguments.save)
        if arguments.per_caption:
            write_atomically(arguments.per_caption, per_caption_lines(report))
    finally:  # a full disk must not lose the scores too
        print(formatted(report, arguments.format))
    return 0


def _path(text: str) -> Path:
    return Path(os.path.expanduser(text))  # noqa: PTH111 (Path's raises on an unknown user)


def _check_outputs(arguments: argparse.Namespace) -> None:
    taken = {
        os.path.realpath(_path(path)): f"the {name.replace('_', ' ')} file"
        for name in ("captions", *_INPUT_FILES)
        if (path := getattr(arguments, name))
    }
    for flag, path in {"--save": arguments.save, "--per-caption": arguments.per_caption}.items():
        if path is not None:
            check_writable(path)
            if os.path.realpath(path) in taken:
                raise InputError(f"{flag} {path} would overwrite {taken[os.path.realpath(path)]}. Choose another path.")
            taken[os.path.realpath(path)] = f"the output of {flag}"
