import sys

import pytest

from support import run


@pytest.mark.slow
def test_a_command_that_loaded_a_torch_model_ends_quietly():
    pytest.importorskip("triton", reason="it is triton that reports the objects left at exit")
    program = "from capwap_eval.bench._main import main\nmain()\nimport torch._dynamo, triton"
    assert run(sys.executable, "-c", program, "metrics").stderr == ""
