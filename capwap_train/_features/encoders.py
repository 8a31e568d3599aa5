"""From photographs to regions with a pretrained model: a detector's objects, or a grid."""

import inspect
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from more_itertools import chunked
from PIL import Image
from transformers.models.auto.modeling_auto import MODEL_FOR_OBJECT_DETECTION_MAPPING_NAMES

from capwap_eval._base.errors import InputError, describe, raise_outside_cause, show, warn
from capwap_eval._base.ids import IMAGE_EXTENSION, image_key
from capwap_eval._base.images import ImageSource
from capwap_eval._base.parsing import read_document
from capwap_eval._base.picture_files import files_under
from capwap_eval._base.progress import progress
from capwap_eval._models.files import ModelFiles, Role, find_model
from capwap_eval._models.forks import running_batch
from capwap_eval._models.hardware import choose_device
from capwap_eval._models.loading import load_weights
from capwap_eval._models.onednn import speed_up
from capwap_train._features.store import Regions, writing

ROLE = Role("image model", "--model", "an image encoder or a DETR-like detector", reads_text=False)
_WITH_ATTENTION_POOLING = ("siglip", "siglip_vision_model")


class Encoder:
    """`source` holds all that fixes the features, so that the same ones can be made again."""

    auto_class: str
    batch_size = 1

    def __init__(self, files: ModelFiles, device: str | None, source: Mapping[str, Any]) -> None:
        self.source = {"model": files.name, "revision": files.revision, **source}
        self.device = choose_device(device)
        self.network = speed_up(load_weights(files, self.auto_class, ROLE)[0].to(self.device))
        try:
            processor = read_document(files.folder / "preprocessor_config.json")
            self._mean, self._std = (torch.tensor(processor[name]) for name in ("image_mean", "image_std"))
            self.width: int = self.encode([self.resized(Image.new("RGB", (64, 64)))])[0].vectors.shape[1]
        except (AttributeError, KeyError, RuntimeError, TypeError, ValueError) as error:
            raise_outside_cause(f"The image model {files.name}", error)
            raise InputError(
                f"The image model {files.name} gives no features at size {source['size']} ({describe(error)}). "
                "Try another --size, or a model such as facebook/dinov2-small or facebook/detr-resnet-50."
            ) from error

    def resized(self, image: Image.Image) -> Image.Image:
        raise NotImplementedError

    def _regions(self, pixels: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        raise NotImplementedError

    @running_batch()
    @torch.inference_mode()
    def encode(self, images: Sequence[Image.Image]) -> list[Regions]:
        """The images come from `resized`, at most `batch_size` of them."""
        pixels = (torch.from_numpy(np.stack([np.asarray(image) for image in images])) / 255 - self._mean) / self._std
        with torch.autocast(self.network.device.type, enabled=False):  # a caller's autocast must not change features
            vectors, boxes = self._regions(pixels.permute(0, 3, 1, 2).to(self.device))
        return [Regions(*pair) for pair in zip(vectors.half().cpu().numpy(), boxes.cpu().numpy(), strict=True)]


class Grid(Encoder):
    """The whole image first, then the mean of each cell, row by row. The image is squeezed, never cropped."""

    auto_class = "AutoModel"
    batch_size = 8

    def resized(self, image: Image.Image) -> Image.Image:
        return image.resize((self.source["size"],) * 2, Image.Resampling.BICUBIC)

    def _regions(self, pixels: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        network = getattr(self.network, "vision_model", self.network)  # CLIP's image half
        flag = {"interpolate_pos_encoding": True}
        options = flag if flag.keys() <= inspect.signature(network.forward).parameters.keys() else {}
        found = network(pixel_values=pixels, **options)
        states = found.last_hidden_state
        if states.ndim == 4:
            whole, plane = states.mean((2, 3)), states
        else:
            side = self.source["size"] // network.config.patch_size
            whole = states[:, 0] if states.shape[1] > side**2 else states.mean(1)
            plane = states[:, -(side**2) :].unflatten(1, (side, side)).permute(0, 3, 1, 2)
        if self.source.get("pooled"):
            whole = found.pooler_output
        cells = self.source["grid"]
        if plane.is_mps:  # which pools only where the cells divide the plane evenly
            whole, plane = whole.cpu(), plane.cpu()
        pooled = torch.nn.functional.adaptive_avg_pool2d(plane, cells).flatten(2).transpose(1, 2)
        corners = [(x, y, x + 1, y + 1) for y in range(cells) for x in range(cells)]
        boxes = torch.tensor([(0, 0, cells, cells), *corners]) / cells
        return torch.cat([whole[:, None], pooled], 1), boxes.expand(len(pixels), -1, -1)


class Detector(Encoder):
    """The decoder's state for each of the most confident objects. Images go singly, as padding would change them."""

    auto_class = "AutoModelForObjectDetection"

    def resized(self, image: Image.Image) -> Image.Image:
        scale = min(self.source["size"] / min(image.size), self.source["size"] * 1333 / 800 / max(image.size))
        width, height = (max(32, round(side * scale)) for side in image.size)
        return image.resize((width, height), Image.Resampling.BILINEAR)

    def _regions(self, pixels: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        found = self.network(pixel_values=pixels)
        logits = found.logits[0]
        has_no_object_class = logits.shape[-1] > self.network.config.num_labels
        confidence = (logits.softmax(-1)[:, :-1] if has_no_object_class else logits).amax(-1)
        order = confidence.argsort(descending=True, stable=True)[: self.source["regions"]]
        centres, sides = found.pred_boxes[0, order].chunk(2, -1)
        boxes = torch.cat([centres - sides / 2, centres + sides / 2], -1).clamp(0, 1)
        return found.last_hidden_state[:, -len(logits) :][:, order], boxes[None]


def load_encoder(
    model: str,
    device: str | None,
    size: int | None = None,
    grid: int | None = None,
    regions: int | None = None,
    pooled: bool = False,
) -> Encoder:
    files = find_model(model, role=ROLE)
    config = read_document(files.folder / "config.json")
    model_type = config.get("model_type") if isinstance(config, dict) else None
    if pooled and model_type not in _WITH_ATTENTION_POOLING:
        raise InputError(f"--pooled needs a SigLIP model, which {model} is not. Leave it out.")
    if model_type in MODEL_FOR_OBJECT_DETECTION_MAPPING_NAMES:
        if grid is not None:
            raise InputError(f"{model} is a detector, so it has no --grid. Use --regions.")
        return Detector(files, device, {"kind": "detector", "size": size or 800, "regions": regions or 64})
    if regions is not None:
        raise InputError(f"{model} is not a detector, so it has no --regions. Use --grid.")
    source = {"kind": "grid", "size": size or 224, "grid": grid or 4}
    return Grid(files, device, source | ({"pooled": True} if pooled else {}))  # as released folders lack the key


def list_photos(place: Path) -> dict[str, Path]:
    """By image key: from a file's name, or from its path within the folder where two have the same name."""
    if place.is_file() and IMAGE_EXTENSION.search(place.name):
        return {image_key(place.name): place}
    paths = sorted(path for path in files_under(place) if IMAGE_EXTENSION.search(path.name))
    if not paths:
        raise InputError(f"There is no photograph in {place}. Name a folder of JPEG, PNG or other image files.")
    names = Counter(image_key(path.name) for path in paths)
    photos: dict[str, Path] = {}
    for path in paths:
        key = image_key(path.name if names[image_key(path.name)] == 1 else path.relative_to(place).as_posix())
        if photos.setdefault(key, path) != path:
            raise InputError(f"Both {photos[key]} and {path} would be image {show(key)}. Remove or rename one.")
    return photos


def encode_photos(photos: Mapping[str, Path], encoder: Encoder) -> Iterator[dict[str, Regions]]:
    """Batch by batch. A broken one is named and skipped."""
    with progress(len(photos), "Encoding photographs", "image") as bar:
        for batch in chunked(photos, encoder.batch_size):
            images = {}
            for key in batch:
                try:
                    images[key] = encoder.resized(ImageSource(key, photos[key]).open())
                except InputError as error:
                    warn(f"Skipped {photos[key]}: it cannot be read as an image ({error.__cause__}).")
            found = dict(zip(images, encoder.encode(list(images.values())), strict=True)) if images else {}
            for key, regions in found.items():
                if not np.isfinite(regions.vectors).all():
                    raise InputError(f"The features of {photos[key]} overflow 16 bits. Choose another --model.")
            yield found
            bar.update(len(batch))


def store_photos(photos: Mapping[str, Path], encoder: Encoder, folder: Path) -> int:
    """Add those that the folder lacks, and return how many were skipped."""
    sizes = {key: path.stat().st_size if path.exists() else 0 for key, path in photos.items()}
    with writing(folder, encoder.width, encoder.source) as store:
        wanted = {key: path for key, path in photos.items() if not store.has(key, sizes[key], str(path))}
        for found in encode_photos(wanted, encoder):
            store.append([(key, sizes[key], regions) for key, regions in found.items()])
        return sum(key not in store for key in photos)
