import copy
import platform

import pytest
import torch
from transformers.pytorch_utils import Conv1D

from capwap_eval._models.onednn import speed_up


@pytest.fixture
def plain():
    torch.manual_seed(0)
    network = torch.nn.Sequential(torch.nn.Linear(8, 24), Conv1D(16, 24), torch.nn.Linear(16, 3, bias=False))
    network.device = torch.device("cpu")
    return network


def test_a_network_gives_the_same_results_and_can_still_be_trained(plain):
    fast, x = speed_up(copy.deepcopy(plain)), torch.randn(5, 8, 7).transpose(1, 2)
    with torch.no_grad():
        torch.testing.assert_close(fast(x), plain(x))
    fast(x).sum().backward()
    assert fast[0].weight.grad.any()


@pytest.mark.skipif(platform.machine().lower() not in ("x86_64", "amd64"), reason="oneDNN is used only on x86")
def test_every_linear_layer_runs_on_onednn(plain):
    fast = speed_up(plain)
    with torch.no_grad(), torch.autograd.profiler.profile() as profile:
        fast(torch.randn(5, 8))
    operators = [event.name for event in profile.function_events]
    assert operators.count("mkldnn::_linear_pointwise") == len(fast)
    assert not {"aten::addmm", "aten::linear"} & set(operators)
