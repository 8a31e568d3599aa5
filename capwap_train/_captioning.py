"""Caption photographs, or stored features, with a checkpoint."""

from pathlib import Path

from capwap_eval._base.errors import InputError
from capwap_eval._base.ids import ImageId
from capwap_eval._models.hardware import choose_device
from capwap_eval.toolkit import load_image_ids
from capwap_train._captioner.checkpoint import load_checkpoint
from capwap_train._captioner.prompts import Prompt
from capwap_train._images import Selection, region_batches
from capwap_train._recipe.schema import Decoding, validated


def caption_images(
    checkpoint: Path, photos: Path, only: Path | None, beams: int | None, model: str | None, device: str | None
) -> list[dict[str, ImageId]]:
    """Each image's caption, in COCO's results layout."""
    captioner = load_checkpoint(checkpoint).captioner
    if captioner.conditional:
        raise InputError(f"{checkpoint} writes captions only for a given answer. Name another stage, such as mle.")
    if beams is not None:
        captioner.decoding = validated(Decoding, captioner.decoding.model_dump() | {"beams": beams})
    captioner.network.to(choose_device(device))
    wanted = Selection(str(only), load_image_ids(only)) if only else None
    return [
        {"image_id": _image_id(key), "caption": text}
        for batch in region_batches(photos, wanted, captioner, model, device)
        for key, text in zip(batch, captioner.write([Prompt(each) for each in batch.values()]), strict=True)
    ]


def _image_id(key: str) -> ImageId:
    """COCO's tools want a number."""
    return int(key) if key.isascii() and key.isdecimal() and len(key) < 16 else key
