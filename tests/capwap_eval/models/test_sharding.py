"""Our models load whole inside a trainer that shards its own, and the trainer notices nothing."""

from concurrent.futures import ThreadPoolExecutor

import pytest
import torch
from transformers import modeling_utils
from transformers.integrations import deepspeed

from capwap_eval import SetupError
from capwap_eval._models.files import READER, find_model
from capwap_eval._models.loading import load_weights
from capwap_eval._models.sharding import unsharded
from tiny_models import save_tiny_model


@pytest.fixture
def files(tmp_path):
    return find_model(str(save_tiny_model(tmp_path / "model")))


def tensors_of(files):
    network, _ = load_weights(files, "AutoModelForQuestionAnswering", READER)
    return dict([*network.named_parameters(), *network.named_buffers()])


class Zero3:
    def __init__(self):
        self.config = {"zero_optimization": {"stage": 3}}

    def is_zero3(self):
        return True


@pytest.fixture(params=["is_fsdp_enabled", "is_deepspeed_zero3_enabled"])
def start_trainer(request, tmp_path, monkeypatch):
    """It returns what transformers would ask, as the second process of a machine."""
    config = Zero3()

    def start():
        torch.distributed.init_process_group("gloo", (tmp_path / "group").as_uri(), rank=0, world_size=1)
        request.addfinalizer(torch.distributed.destroy_process_group)
        monkeypatch.setenv("LOCAL_RANK", "1")
        if request.param == "is_fsdp_enabled":
            monkeypatch.setenv("ACCELERATE_USE_FSDP", "true")
            monkeypatch.setenv("FSDP_CPU_RAM_EFFICIENT_LOADING", "true")
        else:
            deepspeed.set_hf_deepspeed_config(config)
            request.addfinalizer(deepspeed.unset_hf_deepspeed_config)
        return lambda: getattr(modeling_utils, request.param)()

    return start


def test_every_weight_and_buffer_is_loaded(files, start_trainer):
    expected = tensors_of(files)
    start_trainer()
    torch.testing.assert_close(tensors_of(files), expected, rtol=0, atol=0)


def test_the_trainers_own_models_are_still_sharded(start_trainer):
    is_sharding = start_trainer()
    with unsharded(), ThreadPoolExecutor(1) as other_thread:
        assert not is_sharding()
        assert other_thread.submit(is_sharding).result()
    assert is_sharding()


def test_a_model_that_was_partitioned_all_the_same_is_refused(files, monkeypatch):
    monkeypatch.setattr(torch.nn.Parameter, "ds_id", 0, raising=False)
    with pytest.raises(SetupError, match=r"outside `deepspeed\.zero\.Init"):
        tensors_of(files)
