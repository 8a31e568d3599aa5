"""The commands `run`, `caption` and `diagnose`, from Python. Torch is imported when one is called."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from capwap_eval._base.disk import is_path
from capwap_eval._models.hardware import checked_device
from capwap_eval.toolkit import Input, load_captions, require, user_path

if TYPE_CHECKING:
    import torch


def require_training() -> None:
    for package in ("accelerate", "tensorboard", "torch"):  # the extra first, since installing it brings torch
        require(package, "Training")


def train(recipe: str | os.PathLike[str], settings: Mapping[str, object] | None = None) -> dict[str, Path]:
    """Train a captioner by a recipe, or resume a run where it stopped.

    Args:
        recipe: A TOML file, or the name of a built-in recipe such as "cpu".
        settings: Values that replace the recipe's, by dotted key, as in {"rl.steps": 500}.

    Returns:
        The folder of each stage, by its name. A folder holds the checkpoints `best` and `last`, and the logs.

    Raises:
        InputError: The recipe or its data is faulty, the folder holds another run, or training diverged.

    Example:
        >>> train("recipe.toml", {"out": "run", "mle.steps": 5})["mle"].as_posix()
        'run/mle'
    """
    require_training()
    from capwap_train._recipe.reading import load_recipe

    checked = load_recipe(recipe, settings)  # before torch is imported, so that a typing error shows at once
    from capwap_train._pipeline import run_recipe

    return {folder.name: folder for folder in run_recipe(checked, os.fspath(recipe))}


def caption(
    checkpoint: str | os.PathLike[str],
    photos: str | os.PathLike[str],
    *,
    only: str | os.PathLike[str] | None = None,
    beams: int | None = None,
    model: str | os.PathLike[str] | None = None,
    device: "str | int | torch.device | None" = None,
) -> list[dict[str, int | str]]:
    """Caption photographs with a trained captioner.

    Args:
        checkpoint: The folder of a stage, or its `best` or `last`.
        photos: A photograph, a folder of them, or a folder that `capwap-train features` wrote.
        only: A file of captions or questions. Only its images are captioned.
        beams: The width of the beam search. The default is the checkpoint's.
        model: Where the image model of the checkpoint's features is, if that was a folder.
        device: "cpu", "cuda", "cuda:N" or "mps". The default is CUDA where there is one.

    Returns:
        Records with an `image_id` and a `caption`, which `score` takes as they are.

    Example:
        >>> caption(train("recipe.toml", {"out": "run"})["mle"], "features")[0]
        {'image_id': 1, 'caption': 'a square on a grey wall'}
    """
    require_training()
    from capwap_train._captioning import caption_images

    chosen, encoder = None if only is None else user_path(only), None if model is None else os.fspath(model)
    device = checked_device(device, "fp32")
    return caption_images(user_path(checkpoint), user_path(photos), chosen, beams, encoder, device)


def diagnose(
    checkpoint: str | os.PathLike[str],
    photos: str | os.PathLike[str],
    captions: Input,
    *,
    model: str | os.PathLike[str] | None = None,
    device: "str | int | torch.device | None" = None,
) -> list[dict[str, Any]]:
    """Give each word of each caption its learned reward, find where that drops, and rewrite the caption from there.

    Args:
        checkpoint: The folder of the stage `adversarial`, or its `best` or `last`.
        photos: A photograph, a folder of them, or a folder that `capwap-train features` wrote.
        captions: Captions by image id, in any form that `score` takes.
        model: Where the image model of the checkpoint's features is, if that was a folder.
        device: "cpu", "cuda", "cuda:N" or "mps". The default is CUDA where there is one.

    Returns:
        For each caption, a record with the `image_id`, the `caption`, its `words` (each a `word` and a `reward`),
        the index of the `drop` or None, and the `rewritten` caption.

    Example:
        >>> stages = train("recipe.toml", {"out": "run", "stages": ["mle", "adversarial"]})
        >>> [found] = diagnose(stages["adversarial"], "features", {1: "a square on a circle"})
        >>> found["words"][found["drop"]]["word"], found["rewritten"]
        ('circle', 'a square on a grey wall')
    """
    require_training()
    ids, texts = zip(*load_captions(captions), strict=True)
    from capwap_train._images import Selection
    from capwap_train._learned.diagnosis import diagnose_captions

    wanted = Selection(str(captions) if is_path(captions) else "captions", ids)
    encoder, device = None if model is None else os.fspath(model), checked_device(device, "fp32")
    return diagnose_captions(user_path(checkpoint), user_path(photos), wanted, texts, encoder, device)
