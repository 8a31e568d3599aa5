"""A checkpoint is a folder: checkpoint.json, and the safetensors file that it names.

New tensors get a new name and checkpoint.json is replaced last, so a kill leaves the old checkpoint or the new one.
"""

import hashlib
import json
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Self

import safetensors.torch
import torch
from pydantic import Field, model_validator
from torch import Tensor, nn

from capwap_eval._base.disk import write_atomically
from capwap_eval._base.documents import Document, check, read_versioned
from capwap_eval._base.errors import InputError, describe
from capwap_eval._base.parsing import read_document
from capwap_train._captioner.captioner import Captioner
from capwap_train._captioner.discriminator import Discriminator
from capwap_train._captioner.matcher import Matcher
from capwap_train._captioner.vocabulary import SPECIALS, Vocabulary
from capwap_train._features.store import FeatureHeader
from capwap_train._recipe.schema import Decoding, Discrimination, Match, Model

FORMAT, FORMAT_VERSION = "capwap-checkpoint", 1
MANIFEST = "checkpoint.json"
_NETWORK, _DISCRIMINATOR = "captioner.", "discriminator."
_RESTORE = "Copy the whole folder again, or use the stage's other checkpoint (best or last)."


@dataclass
class Checkpoint:
    captioner: Captioner
    progress: dict[str, Any]  # where training stood
    extra: dict[str, Tensor]  # what else a run needs in order to resume
    discriminator: Discriminator | Matcher | None = None


class _Weights(Document):
    file: Annotated[str, Field(pattern=r"^[\w-]+\.safetensors$")]
    sha256: str


class _Manifest(Document):
    weights: _Weights
    progress: dict[str, Any]
    model: Model
    decoding: Decoding
    conditional: bool
    discriminator: Discrimination | Match | None = None
    features: FeatureHeader
    vocabulary: list[str]

    @model_validator(mode="after")
    def _pieces_are_distinct_and_start_with_the_specials(self) -> Self:
        pieces = self.vocabulary
        check(tuple(pieces[: len(SPECIALS)]) == SPECIALS and len(set(pieces)) == len(pieces), "vocabulary")
        return self


def save_checkpoint(folder: Path, checkpoint: Checkpoint) -> None:
    captioner, discriminator = checkpoint.captioner, checkpoint.discriminator
    tensors = captioner.network.state_dict(prefix=_NETWORK) | checkpoint.extra
    if discriminator:
        tensors |= discriminator.state_dict(prefix=_DISCRIMINATOR)
    data = safetensors.torch.save({name: each.detach().cpu().contiguous() for name, each in tensors.items()})
    digest = hashlib.sha256(data).hexdigest()
    weights = folder / f"weights-{digest[:16]}.safetensors"
    manifest = {
        "format": FORMAT,
        "format_version": FORMAT_VERSION,
        "weights": {"file": weights.name, "sha256": digest},
        "progress": checkpoint.progress,
        "model": captioner.size.model_dump(),
        "decoding": captioner.decoding.model_dump(),
        "conditional": captioner.conditional,
        "discriminator": discriminator and discriminator.settings.model_dump(),
        "features": {"width": captioner.feature_width, "source": captioner.feature_source},
        "vocabulary": captioner.vocabulary.pieces,
    }
    write_atomically(weights, [data])
    write_atomically(folder / MANIFEST, [json.dumps(manifest, indent=1, allow_nan=False), "\n"])
    for stale in set(folder.glob("weights-*.safetensors")) - {weights}:
        stale.unlink()


def find_checkpoint(place: Path) -> Path:
    """The checkpoint's own folder, from that, a file in it, or the folder of its stage."""
    for folder in (place, place / "best", place.parent if place.is_file() else place):
        if (folder / MANIFEST).is_file():
            return folder
    inside = sorted(str(path.parent.parent) for path in place.glob(f"*/best/{MANIFEST}"))
    fix = f"Name one of its stages: {', '.join(inside)}" if inside else "Name a stage's folder, such as runs/mle"
    raise InputError(f"{place} is not a checkpoint: it has no {MANIFEST}. {fix}.")


def load_checkpoint(place: Path) -> Checkpoint:
    path = find_checkpoint(place) / MANIFEST
    other = "does not describe a checkpoint. Name a folder that `capwap-train run` wrote."
    document = read_document(path, 2**26)
    saved = read_versioned(document, str(path), FORMAT, FORMAT_VERSION, _Manifest, other, _RESTORE)
    tensors = _read_tensors(path.with_name(saved.weights.file), saved.weights.sha256)
    vocabulary, width, source = Vocabulary(saved.vocabulary), saved.features.width, saved.features.source
    with torch.device("meta"):  # nothing is allocated on the word of the JSON alone
        captioner = Captioner(saved.model, saved.decoding, vocabulary, width, source, saved.conditional)
        discriminator = None if saved.discriminator is None else _discriminator(captioner, saved.discriminator)
    for prefix, module in ((_NETWORK, captioner.network), (_DISCRIMINATOR, discriminator)):
        own = {name.removeprefix(prefix): tensors.pop(name) for name in list(tensors) if name.startswith(prefix)}
        try:
            if module:
                module.load_state_dict(own, assign=True)
        except RuntimeError:
            raise InputError(f"{path} gives other sizes than its weights have. {_RESTORE}") from None
    return Checkpoint(captioner, saved.progress, tensors, discriminator)


def weights_digest(network: nn.Module) -> str:
    digest = hashlib.sha256()
    for tensor in network.state_dict().values():
        digest.update(tensor.cpu().numpy().tobytes())
    return digest.hexdigest()[:16]


def _discriminator(captioner: Captioner, settings: Discrimination | Match) -> Discriminator | Matcher:
    return Matcher(captioner, settings) if isinstance(settings, Match) else Discriminator(captioner, settings)


def _read_tensors(path: Path, digest: str) -> dict[str, Tensor]:
    try:
        data = path.read_bytes()
        if hashlib.sha256(data).hexdigest() != digest:
            raise InputError(f"{path} is damaged: its checksum is not the one in {MANIFEST}. {_RESTORE}")
        return {name: each.clone() for name, each in safetensors.torch.load(data).items()}
    except (OSError, safetensors.SafetensorError) as error:
        raise InputError(f"Cannot read {path} ({describe(error)}). {_RESTORE}") from None
