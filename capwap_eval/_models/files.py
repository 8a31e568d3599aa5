"""Find a model's files, in a folder or on the hub, and name their revision."""

import hashlib
from dataclasses import dataclass
from pathlib import Path

from capwap_eval._base.disk import user_path
from capwap_eval._base.errors import InputError, SetupError, describe, show
from capwap_eval._base.progress import announce

_NEEDED = ["*.json", "*.txt", "*.model", "*.safetensors"]
_VOCABULARIES = ("tokenizer.json", "vocab.txt", "merges.txt", "*.model")


class NotDownloaded(SetupError):
    pass


@dataclass(frozen=True)
class Role:
    """How messages speak of a model."""

    noun: str
    argument: str
    kind: str
    reads_text: bool = True


READER = Role("reader", "reader= or --reader", "a model that was trained for extractive question answering")


@dataclass(frozen=True)
class ModelFiles:
    name: str
    revision: str  # the hub's commit, or a hash of a folder's files
    folder: Path


def find_model(name: str, download: bool = True, role: Role = READER) -> ModelFiles:
    folder = user_path(name)
    if name and folder.is_dir():
        _check_complete(name, folder, role)
        return ModelFiles(folder.name, _digest(folder), folder)
    repository, _, revision = name.partition("@")
    folder = _from_hub(repository, revision or None, download, role)
    _check_complete(name, folder, role)
    return ModelFiles(repository, folder.name, folder)


def cannot_load(files: ModelFiles, role: Role, error: Exception) -> InputError:
    return InputError(
        f"The {role.noun} {files.name} cannot be loaded from {files.folder} ({describe(error)}). "
        f"Give {role.kind}; if this is one, download or save it again."
    )


def lacks_weights(files: ModelFiles, role: Role, name: str) -> InputError:
    return InputError(
        f"The {role.noun} {files.name} has no weights for {name}, so it would answer at random. Give {role.kind}."
    )


def _from_hub(repository: str, revision: str | None, download: bool, role: Role) -> Path:
    from huggingface_hub import snapshot_download, try_to_load_from_cache
    from huggingface_hub.utils import validate_repo_id  # type: ignore[attr-defined]

    try:
        validate_repo_id(repository)
    except ValueError:
        raise InputError(
            f"The {role.noun} {show(repository)} is neither a folder nor a model's name. Check the path."
        ) from None
    # A downloaded copy wins, so that scores do not move with the hub and no run waits for the network.
    config = try_to_load_from_cache(repository, "config.json", revision=revision)
    if isinstance(config, str) and not _lacking(Path(config).parent, role):
        return Path(config).parent
    if not download:
        raise NotDownloaded(f"{repository} is not downloaded yet.")
    announce(f"Downloading the {role.noun} {repository}.")
    try:
        return Path(
            str(snapshot_download(repository, revision=revision, allow_patterns=_NEEDED, ignore_patterns=["*/*"]))
        )
    except Exception as error:  # the hub's client raises its own, HTTP and OS errors
        raise SetupError(
            f"The {role.noun} {repository!r} is not a folder, is not in the Hugging Face cache, "
            f"and could not be downloaded ({describe(error)}). Check the name. Without a network, run "
            f"`hf download {repository} --local-dir FOLDER` on another machine, copy the folder here, "
            f"and pass it as {role.argument}."
        ) from error


def _lacking(folder: Path, role: Role) -> str | None:
    if not (folder / "config.json").is_file():
        return "config.json"
    if not any(folder.glob("*.safetensors")):
        return "safetensors weights (pickled ones, such as pytorch_model.bin, could run code and are never opened)"
    if not role.reads_text:
        return None if (folder / "preprocessor_config.json").is_file() else "preprocessor_config.json"
    return None if any(any(folder.glob(pattern)) for pattern in _VOCABULARIES) else "tokenizer files"


def _check_complete(name: str, folder: Path, role: Role) -> None:
    if lacking := _lacking(folder, role):
        companion = "tokenizer" if role.reads_text else "image processor"
        raise InputError(
            f"The {role.noun} {name} has no {lacking}. Load the model and its {companion} with transformers, "
            "call save_pretrained(FOLDER) on both, and pass that folder."
        )


def _digest(folder: Path) -> str:
    digest = hashlib.sha256()
    patterns = ("config.json", "*token*.json", "vocab.*", "merges.txt", "*.model", "*.safetensors")
    for path in sorted({path for pattern in patterns for path in folder.glob(pattern)}):
        with path.open("rb") as file:
            digest.update(path.name.encode() + hashlib.file_digest(file, "sha256").digest())
    return f"sha256-{digest.hexdigest()[:32]}"
