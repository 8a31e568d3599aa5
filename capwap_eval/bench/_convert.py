"""capwap-bench convert"""

import argparse
import json

from capwap_eval._base.disk import user_path
from capwap_eval._conversion.conversion import convert
from capwap_eval._conversion.tables import conversion_csv, conversion_tables
from capwap_eval.bench._flags import Once, add_format_flag
from capwap_eval.bench._output import for_people

SUMMARY = "Turn a visual question answering dataset into a question file."


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("dataset", metavar="DATASET", help="vqa, gqa, visual7w, vizwiz, okvqa, aokvqa, or a plugin's")
    parser.add_argument("files", metavar="FILES", nargs="+", type=user_path, help="its own JSON files, maybe gzipped")
    parser.add_argument("--out", metavar="OUT.jsonl", type=user_path, action=Once, required=True, help="the questions")
    parser.add_argument("--split", choices=("train", "dev", "val", "test"), help="write only this one (default: all)")
    parser.add_argument(
        "--split-file",
        metavar="FILE",
        nargs="+",
        type=user_path,
        action="extend",
        help="Karpathy's dataset_coco.json, or lists of his val and test images",
    )
    parser.add_argument(
        "--visual-genome", metavar="FILE", type=user_path, action=Once, help="image_data.json, for gqa and visual7w"
    )
    parser.add_argument(
        "--coco-ids", action="store_true", help="keep only COCO's images, under their COCO ids, to score COCO captions"
    )
    add_format_flag(parser)


def run(arguments: argparse.Namespace) -> int:
    flags = ("out", "split", "split_file", "visual_genome", "coco_ids")
    counts = convert(arguments.dataset, arguments.files, **{name: getattr(arguments, name) for name in flags})
    if arguments.format == "json":
        print(json.dumps(counts, indent=2))
    elif arguments.format == "csv":
        print(conversion_csv(counts))
    else:
        print(for_people(conversion_tables(counts), arguments.format))
    return 0
