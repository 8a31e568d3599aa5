"""A failure of the machine is named at once, and no caption is blamed for it."""

import argparse
import functools
import socket
import threading
import urllib.request
from http.server import BaseHTTPRequestHandler, HTTPServer

import numpy as np
import pytest

from capwap_eval import Metric, PluginError, SetupError, score
from capwap_eval._base.command import run_command

CAPTIONS = [f"caption number {number}" for number in range(64)]
QUESTIONS = [[("What is it?", "caption")]] * 64


def exhaust_torch():
    import torch

    torch.empty(2**58)


def exhaust_onnx_runtime():
    from onnx import TensorProto, helper

    from capwap_eval._models.reader.onnx_engine import open_session

    shape, result = (helper.make_tensor_value_info(*each, None) for each in (("in", TensorProto.INT64), ("out", 1)))
    graph = helper.make_graph([helper.make_node("ConstantOfShape", ["in"], ["out"])], "large", [shape], [result])
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=9)
    open_session(model.SerializeToString()).run(None, {"in": np.array([2**46])})


def call_a_closed_port(get):
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        get(f"http://127.0.0.1:{held.getsockname()[1]}", timeout=5)


def call_a_server_that_answers(status):
    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_error(status)

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.handle_request).start()
        urllib.request.urlopen(f"http://127.0.0.1:{server.server_port}", timeout=30)


FAILURES = {
    "Python": (lambda: bytearray(2**60), "ran out of memory"),
    "NumPy": (lambda: np.empty(2**58), "ran out of memory"),
    "torch": (exhaust_torch, "ran out of memory"),
    "ONNX Runtime": (exhaust_onnx_runtime, "ran out of memory"),
    "import": (lambda: __import__("an_absent_library"), "cannot be imported.*an_absent_library.*Install it"),
    "urllib": (lambda: call_a_closed_port(urllib.request.urlopen), "no answer from a server.*refused"),
    "requests": (lambda: call_a_closed_port(pytest.importorskip("requests").get), "no answer from a server"),
    "503": (lambda: call_a_server_that_answers(503), "no answer from a server.*503"),
}


@pytest.fixture(autouse=True)
def no_proxy(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")


class Failing(Metric):
    name = "failing"

    def measure(self, examples):
        return self.read(examples)

    def read(self, items):
        self.calls.append(len(items))
        self.fail()


def scored(role, fail, calls):
    kind = type("Mine", (Failing,), {"fail": staticmethod(fail), "calls": calls})
    return score(CAPTIONS, QUESTIONS, **({"metrics": kind} if role == "metric" else {"reader": kind()}))


@pytest.mark.parametrize("role", ["metric", "reader"])
@pytest.mark.parametrize("failure", FAILURES)
def test_the_cause_is_given_after_one_call(role, failure):
    (fail, message), calls = FAILURES[failure], []
    with pytest.raises(SetupError, match=message) as caught:
        scored(role, fail, calls)
    assert calls == [64]
    assert "caption number" not in str(caught.value)


@pytest.mark.parametrize(
    "fail", [functools.partial(call_a_server_that_answers, 400), lambda: int("CUDA out of memory")]
)
def test_what_a_caption_may_have_caused_is_still_traced_to_it(fail):
    with pytest.raises(PluginError, match="caption number 0"):
        scored("metric", fail, [])


def test_a_command_that_runs_out_of_memory_gives_one_message(capsys):
    assert run_command(argparse.Namespace(run=lambda _: bytearray(2**60))) == 1
    assert capsys.readouterr().err.startswith("error: The command ran out of memory (MemoryError).")
