import copy

import torch
from transformers.pytorch_utils import Conv1D

from capwap_eval._models.onednn import speed_up


def test_a_network_gives_the_same_results_and_can_still_be_trained():
    torch.manual_seed(0)
    plain = torch.nn.Sequential(torch.nn.Linear(8, 24), Conv1D(16, 24), torch.nn.Linear(16, 3, bias=False))
    plain.device = torch.device("cpu")
    fast, x = speed_up(copy.deepcopy(plain)), torch.randn(5, 8, 7).transpose(1, 2)
    with torch.no_grad():
        torch.testing.assert_close(fast(x), plain(x))
    fast(x).sum().backward()
    assert fast[0].weight.grad.any()
