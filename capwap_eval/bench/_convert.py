"""Turn a visual question answering dataset into a question file."""

import argparse
from collections.abc import Mapping
from typing import Any

from capwap_eval._base.disk import user_path
from capwap_eval._base.tables import Table
from capwap_eval._conversion.conversion import KEEPABLE, REASONS, convert
from capwap_eval.bench._flags import SEVERAL, Once, add_format_flag, add_plugin_flag
from capwap_eval.bench._output import formatted


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("dataset", metavar="DATASET", help="vqa, gqa, visual7w, vizwiz, okvqa, aokvqa, or a plugin's")
    add("files", metavar="FILES", nargs="+", type=user_path, help="its own JSON files, maybe gzipped")
    add("--out", metavar="OUT.jsonl", type=user_path, action=Once, required=True, help="the questions")
    add("--split", choices=("train", "dev", "val", "test"), help="write only this one (default: all)")
    add(
        "--split-file",
        metavar="FILE",
        type=user_path,
        help="Karpathy's dataset_coco.json, lists of his val and test images, or the CapWAP authors' file",
        **SEVERAL,
    )
    add("--visual-genome", metavar="FILE", type=user_path, action=Once, help="image_data.json, for gqa and visual7w")
    add("--coco-ids", action="store_true", help="keep only COCO's images, under their COCO ids, to score COCO captions")
    kinds = f"keep what the paper drops: {', '.join(KEEPABLE)}, or all"
    add("--keep", metavar="KIND", choices=(*KEEPABLE, "all"), default=[], help=kinds, **SEVERAL)
    add_plugin_flag(parser)
    add_format_flag(parser)


def run(arguments: argparse.Namespace) -> int:
    flags = ("out", "split", "split_file", "visual_genome", "coco_ids", "keep")
    counts = convert(arguments.dataset, arguments.files, **{name: getattr(arguments, name) for name in flags})
    print(formatted(arguments.format, lambda: counts, lambda: _rows(counts), lambda: _tables(counts)))
    return 0


def _tables(counts: Mapping[str, Any]) -> list[Table]:
    numbers = ["Images", "Questions"]
    rows = [[name, f"{each['images']:,}", f"{each['questions']:,}"] for name, each in counts["splits"].items()]
    fates = [[REASONS[reason], f"{count:,}"] for reason, count in counts["dropped"].items() if count]
    fates.append([f"Written ({counts['split']})", f"{counts['written']:,}"])
    return [
        Table(f"{counts['dataset']}, converted", ["Split", *numbers], rows, numbers),
        Table(f"What became of the {counts['read']:,} questions", ["Fate", "Questions"], fates, numbers),
    ]


def _rows(counts: Mapping[str, Any]) -> list[list[Any]]:
    splits = [["split", name, each["images"], each["questions"]] for name, each in counts["splits"].items()]
    dropped = [["dropped", reason, None, count] for reason, count in counts["dropped"].items()]
    return [["kind", "name", "images", "questions"], *splits, *dropped]
