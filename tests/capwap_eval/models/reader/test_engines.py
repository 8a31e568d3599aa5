import json
import shutil
import sys
from contextlib import contextmanager

import pytest
import torch
from safetensors.torch import load_file, save_file
from transformers import AutoModel, AutoModelForQuestionAnswering

from benchmarks.speed.plain_reader import PlainReader
from capwap_eval import CapwapWarning, InputError, SetupError, load_reader
from capwap_eval._models import hardware
from capwap_eval._models.files import find_model
from capwap_eval._models.hardware import cpu_has_bf16
from capwap_eval._models.reader import engines, onnx_engine, torch_engine
from capwap_eval._models.reader.bert import FAMILY
from capwap_eval._models.reader.engines import open_reader
from capwap_eval._models.reader.onnx_engine import export_folder, probe
from capwap_eval._models.reader.pretrained import load_pretrained
from capwap_eval.toolkit import load_model
from support import run
from tiny_models import PAIRS, save_tiny_model


def assert_same_as_transformers(reader, folder):
    answers, expected = reader.read(PAIRS), PlainReader(str(folder)).read(PAIRS)
    assert [each.text for each in answers] == [each.text for each in expected]
    assert [each.log_odds for each in answers] == pytest.approx([each.log_odds for each in expected], abs=1e-4)


def assert_close_to_fp32(reader, folder):
    exact = open_reader(str(folder), "cpu", "fp32")
    error = abs(probe(reader.windower, reader.engine) - probe(exact.windower, exact.engine)).max()
    assert 0 < error < 0.1


@pytest.fixture
def folder(tmp_path):
    return save_tiny_model(tmp_path / "model")


@pytest.fixture
def on_torch(tmp_path):
    with pytest.warns(CapwapWarning, match="plain torch"):
        return open_reader(str(save_tiny_model(tmp_path, hidden_act="relu")), "cpu", "fp32")


@contextmanager
def without_torch():
    """As in capwap-lite."""
    with pytest.MonkeyPatch.context() as patch:
        for package in hardware.TORCH_PACKAGES:
            patch.setitem(sys.modules, package, None)
        yield


def assert_exported_without_torch(folder):
    with without_torch():
        reader = open_reader(str(folder), None, "fp32")
    assert reader.engine.description == "ONNX Runtime, cpu, fp32"
    assert_same_as_transformers(reader, folder)
    assert reader.windower.size == load_pretrained(find_model(str(folder))).tokenization.window


def change_json(path, **changes):
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))


@pytest.mark.parametrize("kind", FAMILY)
def test_the_exported_graph_agrees_with_transformers(tmp_path, kind):
    assert_exported_without_torch(save_tiny_model(tmp_path, kind, layer_norm_eps=0.01))


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_weights_in_half_precision_and_in_shards(folder, dtype):
    model = AutoModelForQuestionAnswering.from_pretrained(folder, dtype=dtype)
    model.save_pretrained(folder, max_shard_size="60KB")
    (folder / "model.safetensors").unlink(missing_ok=True)
    assert len(list(folder.glob("*.safetensors"))) > 1
    assert_exported_without_torch(folder)


def test_norms_with_tensorflows_names(folder):
    weights = load_file(folder / "model.safetensors")
    names = [name.replace("Norm.weight", "Norm.gamma").replace("Norm.bias", "Norm.beta") for name in weights]
    save_file(dict(zip(names, map(torch.clone, weights.values()), strict=True)), folder / "model.safetensors")
    assert_exported_without_torch(folder)


def test_a_rare_tokenizer_comes_from_transformers_and_the_model_is_still_exported(folder):
    change_json(folder / "tokenizer_config.json", tokenizer_class="MPNetTokenizer")
    with without_torch(), pytest.raises(SetupError, match=r"MPNetTokenizer.*pip install"):
        open_reader(str(folder), "cpu", "fp32")
    reader = open_reader(str(folder), "cpu", "fp32")
    assert reader.engine.description == "ONNX Runtime, cpu, fp32"
    assert_same_as_transformers(reader, folder)


def test_relative_positions_are_never_ignored_in_silence(folder):
    change_json(folder / "config.json", position_embedding_type="relative_key")
    with without_torch(), pytest.raises(SetupError, match="position_embedding_type is relative_key"):
        open_reader(str(folder), "cpu", "fp32")
    with pytest.warns(CapwapWarning) as caught:
        open_reader(str(folder), "cpu", "fp32")
    assert "not to be trusted" in str(caught[0].message)


def test_without_torch_whatever_needs_it_names_what_to_install(tmp_path):
    bert, albert = (str(save_tiny_model(tmp_path / kind, kind)) for kind in ("bert", "albert"))
    generative = save_tiny_model(tmp_path / "generative")
    change_json(generative / "config.json", is_encoder_decoder=True, architectures=["T5ForConditionalGeneration"])
    needy = [(albert, None, "fp32"), (str(generative), None, "fp32"), (bert, None, "bf16"), (bert, "cuda", "fp32")]
    message = "needs the package torch.*pip install"
    with without_torch():
        for arguments in needy:
            with pytest.raises(SetupError, match=message):
                open_reader(*arguments)
        with pytest.raises(SetupError, match=message):
            load_model("nobody/not-downloaded", "AutoModel")


def test_without_torch_a_gpu_driver_changes_nothing(monkeypatch):
    monkeypatch.setattr(hardware, "_has_gpu_driver", lambda: True)
    with without_torch():
        assert hardware.choose_device(None) == "cpu"


def test_without_torch_a_bad_checkpoint_is_still_the_users_to_mend(tmp_path):
    save_tiny_model(tmp_path, head=AutoModel)
    with without_torch(), pytest.raises(InputError, match="would answer at random"):
        open_reader(str(tmp_path), None, "fp32")
    for name in ("model.safetensors", "config.json"):
        (tmp_path / name).write_bytes(b"cut short")
        with without_torch(), pytest.raises(InputError, match="cannot be loaded from"):
            open_reader(str(tmp_path), None, "fp32")


@pytest.mark.parametrize(
    ("kind", "settings"),
    [("albert", {}), ("deberta-v2", {}), ("bert", {"hidden_act": "relu"}), ("roberta", {"is_decoder": True})],
)
def test_a_model_that_will_not_export_runs_on_torch_and_says_so(tmp_path, kind, settings):
    with pytest.warns(CapwapWarning, match="runs on plain torch.*will not export"):
        reader = open_reader(str(save_tiny_model(tmp_path, kind, **settings)), "cpu", "fp32")
    assert_same_as_transformers(reader, tmp_path)


@pytest.mark.skipif(not cpu_has_bf16(), reason="this CPU has no bf16 instructions")
@pytest.mark.parametrize("kind", FAMILY)
def test_packed_bf16_is_close_to_fp32(tmp_path, kind):
    threads = torch.get_num_threads()
    reader = open_reader(str(save_tiny_model(tmp_path, kind)), "cpu", "bf16")
    assert reader.engine.description == "oneDNN, cpu, bf16"
    assert_close_to_fp32(reader, tmp_path)
    assert torch.get_num_threads() == threads


@pytest.mark.parametrize("kind", FAMILY)
def test_the_bf16_engine_builds_the_same_network_on_any_cpu(tmp_path, monkeypatch, kind):
    def product(x, weight, bias, activation, *_):
        result = torch.nn.functional.linear(x.float(), weight.float(), bias.float())
        return (torch.nn.functional.gelu(result) if activation == "gelu" else result).bfloat16()

    monkeypatch.setattr(engines, "cpu_has_bf16", lambda: True)
    monkeypatch.setattr(torch.ops.mkldnn, "_reorder_linear_weight", lambda weight, _: weight, raising=False)
    monkeypatch.setattr(torch.ops.mkldnn, "_linear_pointwise", product, raising=False)
    reader = open_reader(str(save_tiny_model(tmp_path, kind)), "cpu", "bf16")
    assert reader.engine.description == "oneDNN, cpu, bf16"
    assert_close_to_fp32(reader, tmp_path)


def test_bf16_is_emulated_with_a_warning_where_the_cpu_lacks_it(folder, monkeypatch):
    for module in (engines, torch_engine):
        monkeypatch.setattr(module, "cpu_has_bf16", lambda: False)
    with pytest.warns(CapwapWarning, match="no bf16 instructions"):
        reader = open_reader(str(folder), "cpu", "bf16")
    assert reader.signature["precision"] == "bf16"
    assert_close_to_fp32(reader, folder)


@pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no CUDA device")
@pytest.mark.parametrize("precision", ["fp32", "bf16", "fp16"])
def test_cuda_is_used_when_present(folder, precision):
    reader = open_reader(str(folder), None, precision)
    assert reader.engine.description == f"torch, cuda:0, {precision}"
    (assert_same_as_transformers if precision == "fp32" else assert_close_to_fp32)(reader, folder)


def limit_memory(reader, rows):
    def refuse(model, args, inputs):
        if len(inputs["input_ids"]) > rows:
            raise torch.OutOfMemoryError

    reader.engine._model.register_forward_pre_hook(refuse, with_kwargs=True)


def test_the_batch_shrinks_after_running_out_of_memory(on_torch, tmp_path):
    limit_memory(on_torch, rows=1)
    assert_same_as_transformers(on_torch, tmp_path)
    assert on_torch.engine.batch_tokens < torch_engine.CPU_BATCH_TOKENS


def test_no_room_for_one_pair_is_a_clear_error(on_torch):
    limit_memory(on_torch, rows=0)
    with pytest.raises(SetupError, match="does not fit"):
        on_torch.read(PAIRS)


def test_a_trainers_autocast_does_not_change_the_answers(on_torch):
    with torch.autocast("cpu", dtype=torch.bfloat16):
        inside = on_torch.read(PAIRS)
    assert inside == on_torch.read(PAIRS)


def test_a_damaged_export_is_made_again(folder):
    open_reader(str(folder), "cpu", "fp32")
    weights = export_folder(find_model(str(folder))) / "weights.bin"
    weights.write_bytes(bytes(weights.stat().st_size))
    assert_same_as_transformers(open_reader(str(folder), "cpu", "fp32"), folder)


def test_a_cache_that_cannot_be_written_costs_only_a_warning(folder, tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    monkeypatch.setenv("CAPWAP_CACHE", str(tmp_path / "file" / "cache"))
    with pytest.warns(CapwapWarning, match="Set CAPWAP_CACHE"):
        reader = open_reader(str(folder), "cpu", "fp32")
    assert_same_as_transformers(reader, folder)


def test_settings_that_the_machine_cannot_meet(folder):
    with pytest.raises(InputError, match="needs a GPU"):
        load_reader(folder, device="cpu", precision="fp16").read(PAIRS)
    with pytest.raises(SetupError, match="'cuda:99' is not available"):
        load_reader(folder, device="cuda:99").read(PAIRS)


def test_an_export_of_version_1_which_may_hold_blank_weights_is_never_used(folder, tmp_path, monkeypatch):
    monkeypatch.setenv("CAPWAP_CACHE", str(tmp_path / "cache"))
    other = save_tiny_model(tmp_path / "other", seed=5)
    open_reader(str(other), "cpu", "fp32")
    poisoned = tmp_path / "cache" / "readers" / f"{find_model(str(folder)).revision}-v1"
    shutil.copytree(export_folder(find_model(str(other))), poisoned)
    assert_same_as_transformers(open_reader(str(folder), "cpu", "fp32"), folder)
    assert not poisoned.exists()


KILLED_EXPORT = """
import os, sys
from capwap_eval._models.reader import engines, onnx_engine
onnx_engine.probe = lambda *_: os.kill(os.getpid(), 9)
engines.open_reader(sys.argv[1], "cpu", "fp32")
"""


def test_the_draft_of_a_killed_export_is_removed_by_the_next_run(folder, tmp_path, monkeypatch):
    monkeypatch.setenv("CAPWAP_CACHE", str(tmp_path))
    run(sys.executable, "-c", KILLED_EXPORT, folder, status=-9)
    assert len(list(tmp_path.glob("readers/*/weights.bin"))) == 1
    (tmp_path / "readers" / "capwap-draft-x1y2").mkdir()  # as the first release named it
    open_reader(str(folder), "cpu", "fp32")
    assert list((tmp_path / "readers").iterdir()) == [export_folder(find_model(str(folder)))]


@pytest.mark.parametrize("is_cached", [False, True])
def test_a_lack_of_memory_is_not_taken_for_a_fault_of_the_export(tmp_path, monkeypatch, is_cached):
    monkeypatch.setenv("CAPWAP_CACHE", str(tmp_path / "cache"))
    folder = save_tiny_model(tmp_path / "model")
    if is_cached:
        open_reader(str(folder), "cpu", "fp32")
    monkeypatch.setattr(onnx_engine, "open_session", lambda _: bytearray(2**60))
    with pytest.raises(SetupError, match="ran out of memory"):
        load_reader(folder, device="cpu").read(PAIRS)
    assert export_folder(find_model(str(folder))).exists() == is_cached
