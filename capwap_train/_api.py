"""The commands `run`, `caption` and `diagnose`, from Python. Torch is imported when one is called."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from capwap_eval._base.disk import is_path, user_path
from capwap_eval._models.hardware import checked_device
from capwap_eval.toolkit import load_captions
from capwap_train._extra import require_extra


def train(recipe: str | os.PathLike[str], settings: Mapping[str, Any] | None = None) -> dict[str, Path]:
    """Run a recipe, or resume it, and return each stage's folder.

    `recipe` is a TOML file or a built-in name. `settings` replace its keys, as in {"rl.steps": 500}.
    """
    require_extra()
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
    device: Any = None,
) -> list[dict[str, Any]]:
    """Caption a photograph, a folder of them or a folder of features. The records go straight into `score`.

    `only` is a file of captions or questions whose images are wanted. `model` is where the image model now is.
    """
    require_extra()
    from capwap_train._captioning import caption_images

    chosen, encoder = None if only is None else user_path(only), None if model is None else os.fspath(model)
    return caption_images(
        user_path(checkpoint), user_path(photos), chosen, beams, encoder, checked_device(device, "fp32")
    )


def diagnose(
    checkpoint: str | os.PathLike[str],
    photos: str | os.PathLike[str],
    captions: Any,
    *,
    model: str | os.PathLike[str] | None = None,
    device: Any = None,
) -> list[dict[str, Any]]:
    """Give each word of each caption its learned reward, find where that drops, and rewrite the caption from there.

    `captions` are any that `score` takes, by image id; the rest is as for `caption`. A record has the `image_id`, the
    `caption`, its `words` (each a `word` and a `reward`), the index of the `drop` or None, and the `rewritten` caption.
    """
    require_extra()
    loaded, label = load_captions(captions), str(captions) if is_path(captions) else "captions"
    from capwap_train._learned.diagnosis import diagnose_captions

    encoder = None if model is None else os.fspath(model)
    return diagnose_captions(
        user_path(checkpoint), user_path(photos), loaded, label, encoder, checked_device(device, "fp32")
    )
