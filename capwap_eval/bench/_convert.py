"""capwap-bench convert"""

import argparse
import json
from typing import Any

from capwap_eval._base.disk import check_outputs, user_path, write_atomically
from capwap_eval._base.errors import InputError, chosen_from
from capwap_eval._base.karpathy import SPLIT_NAMES, SPLITS, load_karpathy
from capwap_eval._base.tables import Table, as_csv
from capwap_eval._conversion.conversion import REASONS, Conversion
from capwap_eval._conversion.splits import load_coco_ids
from capwap_eval._core.dataset import Dataset
from capwap_eval._core.registry import registry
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
    datasets = registry.datasets()
    dataset = datasets[chosen_from(datasets, arguments.dataset, "dataset")]
    _check_flags(arguments, dataset)
    inputs = [*arguments.files, *(arguments.split_file or ()), arguments.visual_genome]
    check_outputs({"--out": arguments.out}, [("input", path) for path in inputs])
    split = SPLIT_NAMES.get(arguments.split)
    karpathy = load_karpathy(arguments.split_file, split) if split and arguments.split_file else None
    coco_ids = load_coco_ids(arguments.visual_genome) if arguments.visual_genome else {}
    conversion = Conversion(dataset, arguments.files, split, karpathy, coco_ids, arguments.coco_ids)
    write_atomically(arguments.out, conversion.lines())
    print(_formatted(_counts(conversion), arguments.format))
    return 0


def _check_flags(arguments: argparse.Namespace, dataset: Dataset) -> None:
    name, in_coco, in_genome = dataset.name, dataset.images != "other", dataset.images == "visual_genome"
    if not in_coco and (arguments.split_file or arguments.coco_ids):
        raise InputError(f"{name} has no COCO images and keeps its own splits. Leave out --split-file and --coco-ids.")
    if not in_genome and arguments.visual_genome:
        raise InputError(f"{name} has no Visual Genome ids. Leave out --visual-genome.")
    if arguments.split_file and not arguments.split:
        raise InputError("--split-file needs --split, to say which split to write. Add it, or leave out both.")
    if in_coco and arguments.split and not arguments.split_file:
        raise InputError(f"The splits of {name} follow Karpathy's. Pass --split-file with his dataset_coco.json.")
    if in_genome and (arguments.split or arguments.coco_ids) and not arguments.visual_genome:
        raise InputError(f"The images of {name} must be mapped to COCO's. Pass --visual-genome with image_data.json.")


def _counts(conversion: Conversion) -> dict[str, Any]:
    kept = {name: conversion.kept[name] for name in (SPLITS if conversion.split else ["all"])}
    written = kept[conversion.split or "all"].total()
    return {
        "dataset": conversion.dataset.name,
        "split": conversion.split or "all",
        "read": written + conversion.dropped.total(),
        "written": written,
        "splits": {name: {"images": len(images), "questions": images.total()} for name, images in kept.items()},
        "dropped": {reason: conversion.dropped[reason] for reason in REASONS},
    }


def _formatted(counts: dict[str, Any], form: str) -> str:
    if form == "json":
        return json.dumps(counts, indent=2)
    sizes = [(name, each["images"], each["questions"]) for name, each in counts["splits"].items()]
    if form == "csv":
        dropped = [["dropped", reason, None, count] for reason, count in counts["dropped"].items()]
        return as_csv([["kind", "name", "images", "questions"], *(["split", *each] for each in sizes), *dropped])
    numbers = ["Images", "Questions"]
    rows = [[name, f"{images:,}", f"{questions:,}"] for name, images, questions in sizes]
    fates = [[REASONS[reason], f"{count:,}"] for reason, count in counts["dropped"].items() if count]
    fates.append([f"Written ({counts['split']})", f"{counts['written']:,}"])
    tables = [
        Table(f"{counts['dataset']}, converted", ["Split", *numbers], rows, numbers),
        Table(f"What became of the {counts['read']:,} questions", ["Fate", "Questions"], fates, numbers),
    ]
    return for_people(tables, form)
