import json
import shutil
from fnmatch import fnmatch

import huggingface_hub
import pytest

from capwap_eval import InputError, SetupError
from capwap_eval._models.files import find_model, same_revision
from capwap_plugins.semantic.clip import DEFAULT_MODEL

COMMIT = "c" * 40
SHARDS = ["model-00001-of-00002.safetensors", "model-00002-of-00002.safetensors"]
INDEX = "model.safetensors.index.json"


@pytest.fixture
def folder(tmp_path):
    (folder := tmp_path / "model").mkdir()
    for name in ("config.json", "tokenizer.json", *SHARDS):
        (folder / name).write_text("{}")
    (folder / INDEX).write_text(json.dumps({"weight_map": dict(zip("ab", SHARDS, strict=True))}))
    return folder


@pytest.fixture
def snapshot(tmp_path, monkeypatch):
    """Where the hub's client keeps the model someone/model."""
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_CACHE", str(tmp_path))
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_OFFLINE", True)
    repository = tmp_path / "models--someone--model"
    (repository / "refs").mkdir(parents=True)
    (repository / "refs" / "main").write_text(COMMIT)
    return repository / "snapshots" / COMMIT


@pytest.mark.parametrize("lost", [SHARDS[1], INDEX])
def test_a_folder_that_lacks_part_of_its_weights_is_refused(folder, lost):
    (folder / lost).unlink()
    with pytest.raises(InputError, match=f"has no {lost}"):
        find_model(str(folder))


@pytest.mark.parametrize("last", ["tokenizer.json", SHARDS[1]])
def test_a_download_that_stopped_is_resumed(folder, snapshot, monkeypatch, last):
    stops = [last]

    def download(repository, revision, allow_patterns, ignore_patterns):
        snapshot.mkdir(parents=True, exist_ok=True)
        for path in sorted(folder.iterdir()):
            if any(fnmatch(path.name, pattern) for pattern in allow_patterns):
                if path.name in stops:
                    raise ConnectionError(stops.pop())
                shutil.copy(path, snapshot)
        return snapshot

    (folder / "merges.txt").touch()  # which looks like a whole tokenizer
    monkeypatch.setattr(huggingface_hub, "snapshot_download", download)
    with pytest.raises(SetupError, match="could not be downloaded"):
        find_model("someone/model")
    assert {path.name for path in find_model("someone/model").folder.iterdir()} == {p.name for p in folder.iterdir()}


def test_offline_half_a_download_is_not_taken_for_the_whole(folder, snapshot):
    shutil.copytree(folder, snapshot)
    assert find_model("someone/model").revision == COMMIT
    (snapshot / SHARDS[1]).unlink()
    with pytest.raises(SetupError, match="is not whole in the Hugging Face cache"):
        find_model("someone/model")


def test_the_advice_for_offline_use_keeps_the_revision(snapshot):
    repository, revision = DEFAULT_MODEL.split("@")
    with pytest.raises(SetupError, match=f"`hf download {repository} --revision {revision} --local-dir FOLDER`"):
        find_model(DEFAULT_MODEL)


@pytest.mark.parametrize("name", ["preprocessor_config", "processor_config", "adapter_config", "generation_config"])
def test_changed_settings_are_a_new_revision(folder, name):
    revisions = [find_model(str(folder)).revision]
    for value in (1, 2):
        (folder / f"{name}.json").write_text(json.dumps({"setting": value}))
        revisions.append(find_model(str(folder)).revision)
    assert len(set(revisions)) == 3
    assert not same_revision(*revisions[1:])


def test_a_folder_without_such_settings_keeps_the_revision_that_released_reports_hold(folder):
    (folder / "generation_config.json").write_text('{"eos_token_id": 1, "transformers_version": "5.0.0"}')
    (folder / "README.md").write_text("A model.")
    assert find_model(str(folder)).revision == "sha256-b2dc863e88cd19ff6b483a77fbe2495d"
