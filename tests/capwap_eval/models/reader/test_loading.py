import pickle
import sys

import pytest
from transformers import AutoModel

from capwap_eval import InputError, load_reader, score
from support import CAPTIONS, QUESTIONS, run
from tiny_models import PAIRS, save_tiny_model


def test_a_reader_stays_loaded_until_its_folder_changes(tmp_path):
    first = load_reader(save_tiny_model(tmp_path))
    signature = first.signature
    assert load_reader(tmp_path) is first
    assert load_reader(save_tiny_model(tmp_path, seed=1)).signature["revision"] != signature["revision"]


def test_a_reader_pickles_without_its_weights(tmp_path):
    reader = load_reader(save_tiny_model(tmp_path))
    answers, pickled = reader.read(PAIRS), pickle.dumps(reader)
    assert len(pickled) < 1000
    assert pickle.loads(pickled).read(PAIRS) == answers


def test_pickled_weights_are_never_opened(tmp_path):
    (save_tiny_model(tmp_path) / "model.safetensors").rename(tmp_path / "pytorch_model.bin")
    with pytest.raises(InputError, match="no safetensors weights"):
        load_reader(tmp_path).read(PAIRS)


def test_a_model_without_an_answering_head_is_refused(tmp_path):
    with pytest.raises(InputError, match="would answer at random"):
        load_reader(save_tiny_model(tmp_path, head=AutoModel)).read(PAIRS)


def test_damaged_weights_are_named(tmp_path):
    (save_tiny_model(tmp_path) / "model.safetensors").write_bytes(b"cut short")
    with pytest.raises(InputError, match="cannot be loaded from"):
        load_reader(tmp_path).read(PAIRS)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"reader": "./no/such/folder"}, "neither a folder nor a model's name"),
        ({"reader": 5}, r"an object with read\(pairs\)"),
        ({"precision": "int8"}, "fp32, fast, bf16, fp16"),
        ({"device": "gpu"}, "Choose cpu, cuda"),
    ],
)
def test_wrong_settings(settings, message):
    with pytest.raises(InputError, match=message):
        score(CAPTIONS, QUESTIONS, **settings)


def test_offline_with_no_cached_model_names_it_and_how_to_supply_it(tmp_path):
    offline = {"HF_HUB_OFFLINE": "1", "HF_HOME": str(tmp_path), "HF_HUB_CACHE": str(tmp_path)}
    done = run(sys.executable, "-m", "capwap_eval.bench", "demo", status=1, **offline)
    assert "hf download deepset/roberta-base-squad2" in done.stderr
    assert "Traceback" not in done.stderr


def test_a_reader_is_exported_and_run_without_torch(tmp_path):
    save_tiny_model(tmp_path, seed=2)
    program = (
        "import sys, capwap_eval; capwap_eval.load_reader(sys.argv[1], device='cpu').read([('What?', 'A dog.')]);"
        "print(*sys.modules)"
    )
    modules = set(run(sys.executable, "-c", program, tmp_path).stdout.split())
    assert modules & {"onnxruntime", "torch", "transformers"} == {"onnxruntime"}
