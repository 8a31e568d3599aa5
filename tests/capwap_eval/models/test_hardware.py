import pytest
import torch

from capwap_eval._models.hardware import choose_device


@pytest.mark.parametrize(
    ("requested", "rank", "current", "count", "expected"),
    [
        (None, None, 0, 4, "cuda:0"),
        (None, "2", 0, 4, "cuda:2"),  # before the trainer has set its device
        ("cuda", "2", 0, 4, "cuda:2"),
        ("cuda", None, 3, 4, "cuda:3"),
        ("cuda", "1", 3, 4, "cuda:3"),
        ("cuda", "2", 0, 1, "cuda:0"),  # each rank sees only its own
        ("cuda", "-1", 0, 4, "cuda:0"),
        ("cuda:0", "2", 2, 4, "cuda:0"),
    ],
)
def test_each_process_names_its_own_gpu(monkeypatch, requested, rank, current, count, expected):
    for name, value in {"is_available": True, "current_device": current, "device_count": count}.items():
        monkeypatch.setattr(torch.cuda, name, lambda value=value: value)
    monkeypatch.setenv("LOCAL_RANK", rank or "")
    assert choose_device(requested) == expected
