"""The commands `run`, `caption` and `diagnose`, from Python. Torch is imported when one is called."""

import os
import re
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from capwap_eval._base.disk import is_path
from capwap_eval._base.errors import InputError
from capwap_eval._models.hardware import Device, checked_device, choose_device
from capwap_eval.toolkit import Input, Loader, load_captions, load_image_ids, require, user_path


def require_training() -> None:
    for package in ("accelerate", "tensorboard", "torch"):  # the extra first, since installing it brings torch
        require(package, "Training")


def train(recipe: str | os.PathLike[str], settings: Mapping[str, object] | None = None) -> dict[str, Path]:
    """Train a captioner by a `recipe`, or resume a run where it stopped, and return each stage's folder by its name.

    The recipe is a TOML file, or the name of a built-in one such as "cpu". `settings` replace its values, by dotted
    key. A stage's folder holds the checkpoints `best` and `last`, and the logs. `InputError` is raised if the recipe or
    its data is faulty, the folder holds another run, or training diverges. A recipe that extends "vlm" tunes a
    pretrained model instead, and has the one stage "vlm", whose `best` is a LoRA adapter.

    >>> train("recipe.toml", {"out": "run", "mle.steps": 5})["mle"].as_posix()
    'run/mle'
    """
    require_training()
    from capwap_train._recipe.reading import load_recipe
    from capwap_train._recipe.vlm_schema import VlmRecipe

    checked = load_recipe(recipe, settings)  # before torch is imported, so that a typing error shows at once
    if isinstance(checked, VlmRecipe):
        for package in ("trl", "peft", "datasets"):
            require(package, "Tuning a vision-language model")
        from capwap_train._vlm.run import run_vlm

        return {"vlm": run_vlm(checked, os.fspath(recipe))}
    from capwap_train._pipeline import run_recipe

    return {folder.name: folder for folder in run_recipe(checked, os.fspath(recipe))}


def caption(
    checkpoint: str | os.PathLike[str],
    photos: str | os.PathLike[str],
    *,
    only: str | os.PathLike[str] | None = None,
    beams: int | None = None,
    model: str | os.PathLike[str] | None = None,
    device: Device | None = None,
    columns: Mapping[str, str] | None = None,
) -> list[dict[str, int | str]]:
    """Caption photographs with a trained captioner, as records that `score` takes: an `image_id` and a `caption`.

    Args:
        checkpoint: The folder of a stage, or its `best` or `last`.
        photos: A photograph, a folder of them, or a folder that `capwap-train features` wrote.
        only: A file of captions or questions. Only its images are captioned.
        beams: The width of the beam search. The default is the checkpoint's.
        model: Where the image model of the checkpoint's features is, if that was a folder.
        device: "cpu", "cuda", "cuda:N" or "mps". The default is CUDA where there is one.
        columns: Which column of `only` plays which role, as in `score`: {"image_id": "photo"}.

    Example:
        >>> caption(train("recipe.toml", {"out": "run"})["mle"], "features")[0]
        {'image_id': 1, 'caption': 'a square on a grey wall'}
    """
    require_training()
    from capwap_train._captioner.captioner import Prompt
    from capwap_train._captioner.checkpoint import load_checkpoint
    from capwap_train._images import picture_ids, region_batches
    from capwap_train._recipe.schema import Decoding, validated

    encoder, device = None if model is None else os.fspath(model), checked_device(device, "fp32")
    checkpoint = user_path(checkpoint)
    only = None if only is None else user_path(only)
    captioner = load_checkpoint(checkpoint).captioner
    if captioner.conditional:
        raise InputError(f"{checkpoint} writes captions only for a given answer. Name another stage, such as mle.")
    if beams is not None:
        captioner.decoding = validated(Decoding, captioner.decoding.model_dump() | {"beams": beams})
    captioner.network.to(choose_device(device))
    if columns and not only:
        raise InputError("columns= and --columns describe the file of only= or --only. Give that, or leave them out.")
    place, loader = user_path(photos), Loader(columns=columns)
    keys = picture_ids(place, load_image_ids(only, columns=columns), str(only), only, loader) if only else {}
    renamed = {key: image_id for image_id, key in keys.items() if image_id != key}
    return [
        {"image_id": renamed.get(key, _image_id(key)), "caption": text}
        for batch in region_batches(place, list(keys.values()) or None, str(only), captioner, encoder, device)
        for key, text in zip(batch, captioner.write([Prompt(each) for each in batch.values()]), strict=True)
    ]


def diagnose(
    checkpoint: str | os.PathLike[str],
    photos: str | os.PathLike[str],
    captions: Input,
    *,
    model: str | os.PathLike[str] | None = None,
    device: Device | None = None,
    columns: Mapping[str, str] | None = None,
    extract: str | re.Pattern[str] | Callable[[str], str | None] | None = "auto",
) -> list[dict[str, Any]]:
    """Give each word of each caption its learned reward, find where that drops, and rewrite the caption from there.

    `checkpoint` is the folder of the stage `adversarial`, or its `best` or `last`. `captions` are by image id, in any
    form that `score` takes, and `columns` and `extract` are as there. `photos`, `model` and `device` are as for
    `caption`. Each caption's record has its `image_id`, `caption`, `words` (each a `word` and a `reward`), the index of
    the `drop` or None, and `rewritten`; and `photo`, the picture's name, where the id is not that.

    >>> stages = train("recipe.toml", {"out": "run", "stages": ["mle", "adversarial"]})
    >>> [found] = diagnose(stages["adversarial"], "features", {1: "a square on a circle"})
    >>> found["words"][found["drop"]]["word"], found["rewritten"]
    ('circle', 'a square on a grey wall')
    """
    require_training()
    loader, label = Loader(columns=columns, extract=extract), str(captions) if is_path(captions) else "captions"
    ids, outputs = zip(*load_captions(captions, columns=columns), strict=True)
    from capwap_train._images import picture_ids
    from capwap_train._learned.diagnosis import diagnose_captions

    encoder, device = None if model is None else os.fspath(model), checked_device(device, "fp32")
    keys = picture_ids(user_path(photos), ids, label, captions if is_path(captions) else None, loader)
    pairs = list(zip(map(keys.__getitem__, ids), loader.cut(outputs, label), strict=True))
    found = diagnose_captions(user_path(checkpoint), user_path(photos), pairs, label, encoder, device)
    written = {key: image_id for image_id, key in keys.items()}
    for record in found:
        key = record["image_id"]
        record |= {"image_id": written[key]} | ({} if written[key] == key else {"photo": key})
    return found


def _image_id(key: str) -> int | str:
    """COCO's tools want a number."""
    return int(key) if key.isascii() and key.isdecimal() and len(key) < 16 else key
