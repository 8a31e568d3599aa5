"""Score a small built-in sample with the real reader."""

import argparse
from pathlib import Path

from capwap_eval._base.tables import Table, as_text
from capwap_eval._core.comparison import compare
from capwap_eval._core.score import score
from capwap_eval.bench._flags import add_format_flag, add_reader_flags
from capwap_eval.bench._output import formatted_report

SAMPLE = Path(__file__).parent / "sample"
_SHOWN_ANSWERS = 4


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_reader_flags(parser)
    add_format_flag(parser)


def run(arguments: argparse.Namespace) -> int:
    settings = {"reader": arguments.reader, "device": arguments.device, "precision": arguments.precision}
    detailed, generic = (
        score(SAMPLE / name, SAMPLE / "questions.jsonl", metrics="capwap", **settings)
        for name in ("detailed.jsonl", "generic.jsonl")
    )
    if arguments.format != "table":
        print(formatted_report(detailed, arguments.format))
        return 0
    rows = [
        [each["caption"], each["question"], each["answer"], f"{each['score']:.2f}"]
        for pair in zip(generic.evidence("qa_f1"), detailed.evidence("qa_f1"), strict=True)
        for each in pair
    ]
    answers = Table("What the reader finds", ["Caption", "Question", "Answer", "F1"], rows[:_SHOWN_ANSWERS], ["F1"])
    sections = [
        "A made-up sample: a generic and a detailed caption of each scene, and questions about it.",
        as_text([answers]),
        f"The detailed captions: {detailed}",
        f"Detailed (A) against generic (B). {compare(detailed, generic)}",
        f"The files are in {SAMPLE}. To score your own:\n  capwap-bench score CAPTIONS --questions QUESTIONS",
    ]
    print("\n\n".join(sections))
    return 0
