"""Run some work on the CPU and on the device, see where it really ran, and measure how far the results differ."""

from contextlib import contextmanager, nullcontext

import numpy as np
import pytest
import torch
from transformers.pytorch_utils import Conv1D


def full_check(*values):
    return pytest.param(*values, marks=pytest.mark.full_check)


DTYPES = {"fp32": torch.float32, "bf16": torch.bfloat16, "fp16": torch.float16}

# cuDNN runs fp32 convolutions in TF32 by default, which has the 10-bit mantissa of fp16.
# A gradient jumps where rounding moves a ReLU's input across 0.
ERRORS = {"fp32": 1e-3, "fp32 gradient": 1e-2, "tf32": 3e-2, "fp16": 3e-2, "bf16": 0.2}
"""The largest root-mean-square difference, in standard deviations of the CPU's values. Unrelated values give 1.4."""
MISMATCHES = {"fp32": 0.05, "tf32": 0.2, "fp16": 0.2, "bf16": 0.5}
"""The largest share of texts that may differ. Random weights leave many near ties, which rounding decides."""


@contextmanager
def linear_outputs():
    """Collects the device and dtype of what every linear layer returns."""
    seen = set()

    def note(module, inputs, output):
        if isinstance(module, torch.nn.Linear | Conv1D):
            seen.add((output.device.type, output.dtype))

    with torch.nn.modules.module.register_module_forward_hook(note):
        yield seen


def on_cpu(work):
    """`work` takes the name of a device. The default reader uses no torch layer on a CPU, so none may be seen."""
    with linear_outputs() as seen:
        result = work("cpu")
    assert seen <= {("cpu", torch.float32)}, f"the CPU's result came from {seen}"
    return result


class Device:
    """The device under test. The library is asked for "cuda"; `type` is what must answer."""

    def __init__(self, type, record):
        self.type, self.record = type, record

    def run(self, work, precision="fp32", autocast=None, name="cuda"):
        """With `autocast`, as a trainer would call it. That must not change the precision."""
        # A disabled autocast would not do: it keeps an inner one's cache of cast weights from step to step.
        with linear_outputs() as seen, torch.autocast(self.type, DTYPES[autocast]) if autocast else nullcontext():
            result = work(name)
        self.assert_ran(seen, precision)
        return result

    def assert_ran(self, seen, precision):
        devices, dtypes = {device for device, _ in seen}, {dtype for _, dtype in seen}
        assert devices == {self.type}, f"the work ran on {devices or 'no torch device'}, not on {self.type}"
        assert dtypes - {torch.float32} == {DTYPES[precision]} - {torch.float32}, f"it ran in {dtypes}, not {precision}"

    def assert_close(self, label, found, expected, precision="fp32"):
        """The error is relative to the spread, so values that hardly depend on their input cannot pass for free."""
        found, expected = np.asarray(found, np.float64), np.asarray(expected, np.float64)
        assert found.shape == expected.shape
        assert expected.std() > 0, f"{label} is the same for every input"
        self._assert_within(
            f"{label}: error", np.mean((found - expected) ** 2) ** 0.5 / expected.std(), ERRORS[precision]
        )

    def assert_mostly_equal(self, label, found, expected, precision="fp32"):
        share = np.mean([one != other for one, other in zip(found, expected, strict=True)])
        self._assert_within(f"{label}: share of {len(expected)} that differ", share, MISMATCHES[precision])

    def _assert_within(self, label, difference, limit):
        self.record("difference", (label, float(difference), limit))
        assert difference <= limit, f"{label} is {difference:.2g}, and the limit is {limit}"
