"""What the CPU cannot stand in for: CUDA's own failures."""

import multiprocessing
import os
from contextlib import contextmanager

import pytest
import torch

from capwap_eval import Metric, SetupError, load_reader, score
from gpu.random_models import sentences

pytestmark = [pytest.mark.slow, pytest.mark.full_check]


@pytest.fixture(autouse=True)
def real_gpu(device):
    if device.type != "cuda":
        pytest.skip("it needs --gpu")


@contextmanager
def only_free(megabytes):
    torch.cuda.empty_cache()
    allowed = torch.cuda.memory_reserved() + megabytes * 2**20
    torch.cuda.set_per_process_memory_fraction(allowed / torch.cuda.get_device_properties().total_memory)
    try:
        yield
    finally:
        torch.cuda.set_per_process_memory_fraction(1.0)


def similarity(models, captions):
    metrics = {"it": f'semantic_similarity:model="{models["sentences"]}"'}
    return score(captions, references=[["a dog"]] * len(captions), metrics=metrics, device="cuda")["it"]


def test_the_readers_batch_shrinks_to_the_free_memory(device, models):
    engine = (reader := load_reader(models["reader"], device="cuda").inner).engine
    pairs = [("What is there?", caption) for caption in sentences(1500, "memory", longest=40)]
    expected, usual = reader.read(pairs), engine.batch_tokens
    with only_free(200):
        found = reader.read(pairs)
    shrunk, engine.batch_tokens = engine.batch_tokens, usual
    assert shrunk < usual
    device.assert_close("log-odds", *([each.log_odds for each in own] for own in (found, expected)))


def test_a_full_gpu_is_named_and_no_caption_is_blamed(device):
    class Greedy(Metric):
        name = "greedy"

        def measure(self, examples):
            return torch.zeros(2**40, device="cuda")

    with pytest.raises(SetupError, match=r"'greedy' ran out of memory \(OutOfMemoryError: CUDA out of memory"):
        score(["a dog", "a cat"], metrics=Greedy)


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_forked_child_is_told_that_it_cannot_use_the_gpu(models):
    similarity(models, ["a cat"])

    def work():
        with pytest.raises(SetupError, match=r"cannot use the GPU.*spawn"):
            similarity(models, ["a red sofa", "a horse"])
        os._exit(0)

    child = multiprocessing.get_context("fork").Process(target=work)
    child.start()
    child.join(60)
    child.kill()
    assert child.exitcode == 0
