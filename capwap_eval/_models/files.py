"""Find a model's files, in a folder or on the hub, and name their revision."""

import hashlib
import json
from dataclasses import dataclass
from pathlib import Path

from capwap_eval._base.disk import user_path
from capwap_eval._base.errors import InputError, SetupError, describe, show
from capwap_eval._base.progress import announce

_SMALL_FILES, _WEIGHTS = ["*.json", "*.txt", "*.model", "*.jinja"], ["*.safetensors"]
_INDEX = "model.safetensors.index.json"
_MODEL_FILES = ("config.json", "*token*.json", "vocab.*", "merges.txt", "*.model", "*.safetensors")
_SETTINGS_FILES = ("*processor_config.json", "adapter_config.json")
# What transformers writes into any generation_config.json, from config.json or about itself.
_USUAL_GENERATION = ("_token_id", "_from_model_config", "transformers_version", "use_cache", "_attentions", "_states")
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
    adapter: Path | None = None  # to merge into the folder's weights


def find_adapter(name: str) -> Path | None:
    """The folder of an adapter that has no model of its own, from that or from the folder of its run."""
    for folder in (user_path(name), user_path(name) / "best") if name and user_path(name).is_dir() else ():
        if (folder / "adapter_config.json").is_file() and not (folder / "config.json").exists():
            return folder
    return None


def with_adapter(base: ModelFiles, adapter: Path) -> ModelFiles:
    revision = f"{base.revision}-adapter-{_hash(_files(adapter, 'adapter_config.json', '*.safetensors'))[:16]}"
    return ModelFiles(base.name, revision, base.folder, adapter)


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
        for wanted in (_SMALL_FILES, _WEIGHTS):  # the weights come last, so a copy that has them all is whole
            found = snapshot_download(repository, revision=revision, allow_patterns=wanted, ignore_patterns=["*/*"])
        if shard := _missing_shard(Path(str(found))):  # offline, the client returns whatever it has
            raise FileNotFoundError(f"an earlier download stopped before {shard}")
    except Exception as error:  # the hub's client raises its own, HTTP and OS errors
        raise SetupError(
            f"The {role.noun} {repository!r} is not a folder, is not whole in the Hugging Face cache, "
            f"and could not be downloaded ({describe(error)}). Check the name. Without a network, run "
            f"`hf download {repository}{f' --revision {revision}' if revision else ''} --local-dir FOLDER` "
            f"on another machine, copy the folder here, and pass it as {role.argument}."
        ) from error
    return Path(str(found))


def _missing_shard(folder: Path) -> str | None:
    if (folder / "model.safetensors").is_file():
        return None
    try:
        shards = sorted(set(json.loads((folder / _INDEX).read_bytes())["weight_map"].values()))
        return next((str(shard) for shard in shards if not (folder / shard).is_file()), None)
    except FileNotFoundError:
        return _INDEX if any(folder.glob("*-of-*.safetensors")) else None
    except (OSError, AttributeError, LookupError, RecursionError, TypeError, ValueError):
        return f"readable {_INDEX}"


def _lacking(folder: Path, role: Role) -> str | None:
    if not (folder / "config.json").is_file():
        return "config.json"
    if shard := _missing_shard(folder):
        return shard
    if not any(folder.glob("*.safetensors")):
        return "safetensors weights (pickled ones, such as pytorch_model.bin, could run code and are never opened)"
    if not role.reads_text:
        return None if (folder / "preprocessor_config.json").is_file() else "preprocessor_config.json"
    return None if any(any(folder.glob(pattern)) for pattern in _VOCABULARIES) else "tokenizer files"


def _check_complete(name: str, folder: Path, role: Role) -> None:
    if lacking := _lacking(folder, role):
        companion = "tokenizer" if role.reads_text else "image processor"
        raise InputError(
            f"The {role.noun} {name} has no {lacking}. If its download stopped early, repeat it. Or load the "
            f"model and its {companion} with transformers, call save_pretrained(FOLDER) on both, and pass that folder."
        )


def same_revision(one: str, other: str) -> bool:
    """A revision that was stored before a folder's settings were hashed lacks their part, and is judged without it."""
    return one == other or one.partition("+")[0] == other or other.partition("+")[0] == one


def _digest(folder: Path) -> str:
    """The settings have a part of their own, so that a folder without any keeps the revision that reports hold."""
    settings = _files(folder, *_SETTINGS_FILES, *["generation_config.json"] * _changes_decoding(folder))
    return f"sha256-{_hash(_files(folder, *_MODEL_FILES))[:32]}" + (f"+{_hash(settings)[:12]}" if settings else "")


def _changes_decoding(folder: Path) -> bool:
    try:
        keys = json.loads((folder / "generation_config.json").read_bytes())
        return any(not key.endswith(_USUAL_GENERATION) for key in keys)
    except (OSError, AttributeError, RecursionError, TypeError, ValueError):
        return False


def _files(folder: Path, *patterns: str) -> list[Path]:
    return sorted({path for pattern in patterns for path in folder.glob(pattern)})


def _hash(paths: list[Path]) -> str:
    digest = hashlib.sha256()
    for path in paths:
        with path.open("rb") as file:
            digest.update(path.name.encode() + hashlib.file_digest(file, "sha256").digest())
    return digest.hexdigest()
