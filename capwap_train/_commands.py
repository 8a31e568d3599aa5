"""What each command of capwap-train does. What is slow to import waits until it is needed."""

import argparse
import json
import os

from capwap_eval._base.disk import check_outputs, write_atomically
from capwap_eval._base.errors import InputError, counted
from capwap_eval._base.ids import IMAGE_EXTENSION
from capwap_eval._base.progress import announce
from capwap_eval._base.tables import Table, as_text, printable
from capwap_eval._models.hardware import checked_device
from capwap_train import _api, _splits
from capwap_train._splits import as_results

DEFAULT_MODEL = "facebook/dinov2-small"


def features(arguments: argparse.Namespace) -> int:
    _api.require_training()
    from capwap_train._features.store import Features

    options = {name: getattr(arguments, name) for name in ("size", "grid", "regions")}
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
        from capwap_train._features.encoders import load_encoder
        from capwap_train._features.photos import list_photos, store_photos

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
    if state.is_main_process:
        bests = {folder: load_checkpoint(folder).progress["best"] for folder in folders.values()}
        rows = [
            [str(folder), f"{best['step']:,}", best["metric"], f"{best['dev']:.4f}"] for folder, best in bests.items()
        ]
        print(as_text([Table("Best checkpoints", ["Stage", "Step", "Metric", "Dev"], rows, ["Step", "Dev"])]))
    state.destroy_process_group()
    return 0


def caption(arguments: argparse.Namespace) -> int:
    inputs = [(name, getattr(arguments, name)) for name in ("only", "photos", "checkpoint")]
    check_outputs({"--out": arguments.out}, inputs)
    options = {name: getattr(arguments, name) for name in ("only", "beams", "model", "device")}
    records = _api.caption(arguments.checkpoint, arguments.photos, **options)
    if arguments.out:
        write_atomically(arguments.out, [as_results(records)])
        announce(printable(f"Wrote {counted(len(records), 'caption')} to {arguments.out}."))
    else:
        print(as_results(records), end="")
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
    captions = {photos.name: arguments.caption} if captions is None else captions
    found = _api.diagnose(arguments.checkpoint, photos, captions, model=arguments.model, device=arguments.device)
    from capwap_train._learned.rendering import diagnoses_as_page, diagnoses_as_text

    if arguments.out:
        rewritten = ({"image_id": each["image_id"], "caption": each["rewritten"]} for each in found)
        write_atomically(arguments.out, [as_results(rewritten)])
    if arguments.html:
        write_atomically(arguments.html, [diagnoses_as_page(found, photos)])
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
    captioned = _splits.read_captioned(arguments.captions)
    if files:
        parts = _splits.published_split(files, list(captioned.captions))
    else:
        count, objects = len(captioned.captions), _splits.named_objects(captioned, arguments.objects)
        sizes = arguments.dev or max(count * 3 // 100, 1), arguments.test or max(count * 7 // 100, 1)
        parts = _splits.robust_split(objects, *sizes, arguments.seed or 0)
    rows = [[name, f"{size:,}"] for name, size in _splits.write_split(captioned, parts, arguments.out).items()]
    notes = [f"{counted(len(parts.pairs), 'pair')} of objects held out."] if parts.pairs else []
    print(as_text([Table(f"Wrote {arguments.out}", ["Split", "Images"], rows, ["Images"], notes=notes)]))
    return 0
