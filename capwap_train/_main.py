"""The capwap-train command: its flags, and what each subcommand does. Slow imports wait until they are needed."""

import argparse
import ctypes
import json
import os
import platform
import shlex
from collections.abc import Callable, Sequence
from pathlib import Path

from capwap_eval._base.command import run_command
from capwap_eval._base.disk import check_outputs, user_path
from capwap_eval._base.errors import InputError, counted, show
from capwap_eval._base.ids import IMAGE_EXTENSION
from capwap_eval._base.parsing import read_document
from capwap_eval._base.progress import announce
from capwap_eval._base.records import RECORDS, as_json_list, check_format, write_compressible, write_records
from capwap_eval._base.tables import Table, as_text, printable
from capwap_eval._base.version import __version__
from capwap_eval._models.hardware import checked_device
from capwap_eval.toolkit import Loader
from capwap_train import _api, _splits

_DEVICE = "cpu, cuda, cuda:N or mps (default: cuda where present)"
_MODEL_NAME = "a hub name, name@revision or folder"
_MOVED_MODEL = "where the image model of the checkpoint's features now is"
_COLUMNS = "which column plays which role, as in image_id=photo; dots reach inside a record"
_RESULTS = ".json in COCO's results layout, or .jsonl, .csv, .tsv, .parquet or .xlsx"
DEFAULT_MODEL = "facebook/dinov2-small"
_TRIM_THRESHOLD, _TOP_PAD, _MMAP_THRESHOLD = -1, -2, -3  # from glibc's malloc.h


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

    add = command(features, "Store the features of photographs, or of bottom-up TSV files.")
    add("sources", metavar="SOURCE", nargs="+", type=user_path, help="folders of photographs, or TSV files")
    add("--out", metavar="DIR", type=user_path, required=True, help="the folder to start or to add to")
    add("--model", help=f"an image encoder or a detector: {_MODEL_NAME} (default: {DEFAULT_MODEL})")
    add("--size", metavar="PIXELS", type=_between(32, 4096), help="default: 224; a detector's shorter side, 800")
    add("--grid", metavar="N", type=_between(1, 31), help="an encoder gives N by N cells and the whole (default: 4)")
    add("--pooled", action="store_true", help="SigLIP's own embedding stands for the whole, not its patches' mean")
    add("--regions", metavar="N", type=_between(1, 1024), help="a detector gives its N best objects (default: 64)")
    add("--device", help=_DEVICE)

    add = command(run, "Train by a recipe, or resume where it stopped.")
    add("recipe", metavar="RECIPE", help="a TOML file, or a built-in recipe such as cpu")
    add("--set", metavar="KEY=VALUE", nargs="+", action="extend", default=[], help="as in rl.steps=500")

    add = command(caption, "Caption photographs with a checkpoint.")
    add("checkpoint", metavar="CHECKPOINT", help="a stage's folder, or its best or last")
    add("photos", metavar="PHOTOS", help="a photograph, a folder of them, or a folder of features")
    add("--out", metavar="FILE", type=user_path, help=f"{_RESULTS} (default: standard output)")
    add("--only", metavar="FILE", help="caption just the images of this file of captions or questions")
    add("--columns", metavar="ROLE=COLUMN", nargs="+", action="extend", help=f"in that file, {_COLUMNS}")
    add("--beams", metavar="N", type=_between(1, 256), help="default: the checkpoint's")
    add("--model", help=_MOVED_MODEL)
    add("--device", help=_DEVICE)

    add = command(diagnose, "Show each word's learned reward, and rewrite from where it drops.")
    add("checkpoint", metavar="CHECKPOINT", help="the folder of the stage adversarial, or its best or last")
    add("photos", metavar="PHOTOS", type=user_path, help="a photograph, a folder of them, or a folder of features")
    add("captions", metavar="CAPTIONS", nargs="?", help="a file of captions, by image id")
    add("--caption", metavar="TEXT", action="append", help="in place of that file, for a single photograph")
    _add_reading_flags(add)
    add("--html", metavar="FILE", type=user_path, help="also write a page")
    add("--out", metavar="FILE", type=user_path, help=f"also write the rewritten captions: {_RESULTS}")
    add("--format", choices=("table", "json"), default="table")
    add("--model", help=_MOVED_MODEL)
    add("--device", help=_DEVICE)

    add = command(split, "Divide captioned images into train, dev and test.")
    add("captions", metavar="CAPTIONS", nargs="+", type=user_path, help="files of captions, by image id")
    add("--out", metavar="DIR", type=user_path, required=True, help="the folder for the three files")
    _add_reading_flags(add)
    published = "Karpathy's standard split, or the published robust one (default: hold out pairs of objects)"
    add("--split-file", metavar="FILE", nargs="+", type=user_path, help=published)
    add("--objects", metavar="FILE", type=user_path, help="labels: only an object that is labelled and named counts")
    add("--dev", metavar="N", type=_between(1, 10**9), help="images to hold out for dev (default: 3%%)")
    add("--test", metavar="N", type=_between(1, 10**9), help="at least this many for test (default: 7%%)")
    add("--seed", metavar="N", type=int, help="for dividing them between the two (default: 0)")
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    arguments = build_parser().parse_args(argv)
    keep_freed_memory()  # not in the Python API, whose process is the user's
    return run_command(arguments)


def _add_reading_flags(add: Callable[..., object]) -> None:
    add("--columns", metavar="ROLE=COLUMN", nargs="+", action="extend", help=_COLUMNS)
    rules = "auto (the default) drops reasoning and template tokens; plain, Markdown too; none; or a pattern to keep"
    add("--extract", metavar="RULE", help=rules)


def _columns(arguments: argparse.Namespace) -> dict[str, str]:
    columns: dict[str, str] = {}
    for entry in arguments.columns or ():
        role, _, column = entry.partition("=")
        if not column or columns.setdefault(role, column) != column:
            raise InputError(f"--columns has {show(entry)}. Give each ROLE=COLUMN once, and name files before it.")
    return columns


def _between(least: int, most: int) -> Callable[[str], int]:
    def number(text: str) -> int:
        if not least <= int(text) <= most:
            raise argparse.ArgumentTypeError(f"give a number from {least} to {most}")
        return int(text)

    return number


def features(arguments: argparse.Namespace) -> int:
    _api.require_training()
    from capwap_train._features.store import Features

    options = {name: getattr(arguments, name) for name in ("size", "grid", "regions", "pooled")}
    if missing := [path for path in arguments.sources if not os.path.exists(path)]:  # noqa: PTH110 (long names)
        raise InputError(f"There is no folder or file {missing[0]}. Check the path.")
    tables = [path for path in arguments.sources if not path.is_dir() and not IMAGE_EXTENSION.search(path.name)]
    if tables:
        from capwap_train._features.bottom_up import store_tables

        if len(tables) < len(arguments.sources) or arguments.model or any(options.values()):
            raise InputError(
                f"{tables[0]} is read as bottom-up features. Give no photographs or model options with it."
            )
        skipped = store_tables(tables, arguments.out)
    else:
        from capwap_train._features.encoders import list_photos, load_encoder, store_photos

        folders = [list_photos(path) for path in arguments.sources]
        encoder = load_encoder(arguments.model or DEFAULT_MODEL, checked_device(arguments.device, "fp32"), **options)
        skipped = sum(store_photos(photos, encoder, arguments.out) for photos in folders)
    if not (stored := len(Features(arguments.out))):
        raise InputError(f"No photograph in {arguments.sources[0]} could be read. Give undamaged image files.")
    print(printable(f"{arguments.out} holds {counted(stored, 'image')}{f'; {skipped:,} skipped' if skipped else ''}."))
    return 0


def run(arguments: argparse.Namespace) -> int:
    _api.require_training()
    from capwap_train._recipe.reading import parse_override

    folders = _api.train(arguments.recipe, dict(map(parse_override, arguments.set)))
    from accelerate import PartialState

    from capwap_train._captioner.checkpoint import load_checkpoint

    state = PartialState()
    if state.is_main_process and "vlm" in folders:
        _print_tuning(folders["vlm"])
    elif state.is_main_process:
        bests = {folder: load_checkpoint(folder).progress["best"] for folder in folders.values()}
        rows = [
            [str(folder), f"{best['step']:,}", best["metric"], f"{best['dev']:.4f}"] for folder, best in bests.items()
        ]
        print(as_text([Table("Best checkpoints", ["Stage", "Step", "Metric", "Dev"], rows, ["Step", "Dev"])]))
    state.destroy_process_group()
    return 0


def _print_tuning(out: Path) -> None:
    from capwap_train._vlm.report import FOLDER, SUMMARY, summary_table

    print(as_text([summary_table(read_document(out / FOLDER / SUMMARY))]))
    print(printable(f"\nRead the captions in {out / FOLDER / 'after.html'}. To caption other pictures, run:"))
    print(printable(shlex.join(["capwap-bench", "caption", "PHOTOS", "--model", str(out), "--out", "captions.jsonl"])))


def caption(arguments: argparse.Namespace) -> int:
    inputs = [(name, getattr(arguments, name)) for name in ("only", "photos", "checkpoint")]
    check_outputs({"--out": arguments.out}, inputs)
    check_format(arguments.out, *RECORDS)
    options = {name: getattr(arguments, name) for name in ("only", "beams", "model", "device")}
    records = _api.caption(arguments.checkpoint, arguments.photos, columns=_columns(arguments), **options)
    if arguments.out:
        write_records(arguments.out, records, default=".json")
        announce(printable(f"Wrote {counted(len(records), 'caption')} to {arguments.out}."))
    else:
        print(as_json_list(records), end="")
    return 0


def diagnose(arguments: argparse.Namespace) -> int:
    photos, captions = arguments.photos, arguments.captions
    if (captions is None) == (arguments.caption is None):
        raise InputError("Give either a file of captions, or --caption with a single photograph.")
    if arguments.caption and not IMAGE_EXTENSION.search(photos.name):
        raise InputError(
            f"--caption needs a single photograph, and {photos} is none. Name one, or give a file of them."
        )
    inputs = [(name, getattr(arguments, name)) for name in ("captions", "photos", "checkpoint")]
    check_outputs({"--html": arguments.html, "--out": arguments.out}, inputs)
    check_format(arguments.out, *RECORDS)
    check_format(arguments.html, ".html")
    captions = {photos.name: arguments.caption} if captions is None else captions
    options = {name: getattr(arguments, name) for name in ("model", "device", "extract")}
    found = _api.diagnose(arguments.checkpoint, photos, captions, columns=_columns(arguments), **options)
    from capwap_train._learned.diagnosis import diagnoses_as_page, diagnoses_as_text

    if arguments.out:
        rewritten = ({"image_id": each["image_id"], "caption": each["rewritten"]} for each in found)
        write_records(arguments.out, rewritten, default=".json")
    if arguments.html:
        by_photo = [each | {"image_id": each.get("photo", each["image_id"])} for each in found]
        write_compressible(arguments.html, [diagnoses_as_page(by_photo, photos)])
    print(json.dumps({"diagnoses": found}) if arguments.format == "json" else diagnoses_as_text(found))
    return 0


def split(arguments: argparse.Namespace) -> int:
    files = arguments.split_file or []
    for name in ("objects", "dev", "test", "seed"):
        if files and getattr(arguments, name) is not None:
            raise InputError(f"--{name} is for building a split, and --split-file gives one. Leave out either.")
    inputs = [*(("captions", path) for path in arguments.captions), ("objects", arguments.objects)]
    outputs = {name: arguments.out / name for name in _splits.FILES.values()}
    check_outputs(outputs, [*inputs, *(("split-file", path) for path in files)])
    loader = Loader(columns=_columns(arguments), extract=arguments.extract)
    captions, ids = _splits.read_captions(arguments.captions, loader)
    labels = arguments.objects and _splits.read_labels(arguments.objects, ids, arguments.captions, loader)
    loader.check_columns()
    if files:
        of_image, pairs = _splits.published_split(files, list(captions))
    else:
        count, objects = len(captions), _splits.named_objects(captions, labels)
        sizes = arguments.dev or max(count * 3 // 100, 1), arguments.test or max(count * 7 // 100, 1)
        of_image, pairs = _splits.robust_split(objects, *sizes, arguments.seed or 0)
    counts = _splits.write_split(captions, ids, (of_image, pairs), arguments.out)
    rows = [[name, f"{size:,}"] for name, size in counts.items()]
    notes = [f"{counted(len(pairs), 'pair')} of objects held out."] if pairs else []
    print(as_text([Table(f"Wrote {arguments.out}", ["Split", "Images"], rows, ["Images"], notes=notes)]))
    return 0


def keep_freed_memory() -> None:
    """Otherwise glibc hands it back, and each step faults its pages in again. This lasts for the whole process."""
    if platform.libc_ver()[0] == "glibc":
        libc = ctypes.CDLL(None)
        for option, size in ((_TRIM_THRESHOLD, 2**30), (_TOP_PAD, 2**26), (_MMAP_THRESHOLD, 2**25)):
            libc.mallopt(option, size)
