"""A child that is forked while another thread is at work must not wait for that thread."""

import multiprocessing
import os
import sys
import threading
from contextlib import contextmanager

import pytest
from transformers import AutoModel

from capwap_eval import Answer, reward
from capwap_eval._models.forks import loading, running_batch
from capwap_plugins._batches import TextCache
from support import run
from tiny_models import save_tiny_model

pytestmark = [
    pytest.mark.skipif(not hasattr(os, "fork"), reason="there is no fork"),
    pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning"),
]


def holds_in_a_child(condition):
    child = multiprocessing.get_context("fork").Process(target=lambda: os._exit(not condition()))
    child.start()
    child.join(60)
    child.kill()
    return child.exitcode == 0


class Stall:
    """Called in the parent, it waits until the test is over."""

    def __init__(self):
        self._parent, self._entered, self._over = os.getpid(), threading.Event(), threading.Event()

    def __call__(self):
        if os.getpid() == self._parent:
            self._entered.set()
            self._over.wait()

    @contextmanager
    def inside(self, work):
        thread = threading.Thread(target=work)
        thread.start()
        try:
            assert self._entered.wait(60)
            yield
        finally:
            self._over.set()
            thread.join()


def test_while_a_reader_reads():
    stall = Stall()

    class Reader:
        def read(self, pairs):
            stall()
            return [Answer("red", 5.0)] * len(pairs)

    paid = reward("qa_f1", [{"image_id": 1, "question": "What colour?", "answers": ["red"]}], reader=Reader())
    with stall.inside(lambda: paid(["a red sofa"], [1])):
        assert holds_in_a_child(lambda: paid(["a red box"], [1]) == [1.0])


def test_while_a_metric_fills_its_cache():
    stall = Stall()
    cache = TextCache(lambda texts: stall() or map(len, texts), 10, lambda _: 1)
    with stall.inside(lambda: cache(["a"])):
        assert holds_in_a_child(lambda: cache(["abc"]) == {"abc": 3})


@pytest.mark.parametrize("section", [lambda: loading, running_batch], ids=["loading", "batch"])
def test_a_fork_waits_for_native_work(section):
    entered, finished = threading.Event(), []

    def work():
        with section():
            entered.set()
            threading.Event().wait(0.2)
            finished.append(True)

    threading.Thread(target=work).start()
    entered.wait()
    assert holds_in_a_child(lambda: finished)


BUSY_PARENT = """
import itertools, os, signal, sys, threading
from capwap_eval import reward
questions = [{"image_id": 1, "question": "What colour is the sofa?", "answers": ["red", "a"]}]
metrics = ["qa_f1", f'semantic_similarity:model="{sys.argv[2]}"']
paid = reward(metrics, questions, references={1: ["a red sofa"]}, reader=sys.argv[1], device="cpu")
def work(word):
    return paid([f"a red {word} sofa {'a cat ' * count}" for count in range(24)], [1] * 24)
work("first")
over = threading.Event()
numbers = itertools.takewhile(lambda _: not over.is_set(), itertools.count())
threading.Thread(target=lambda: list(map(work, numbers))).start()
statuses = []
for _ in range(10):
    if not (pid := os.fork()):
        signal.alarm(60)
        os._exit(len(work("child")))
    statuses.append(os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]))
over.set()
print(set(statuses))
"""


@pytest.mark.slow
def test_real_models_work_in_children_of_a_busy_parent(tmp_path):
    folders = save_tiny_model(tmp_path / "reader"), save_tiny_model(tmp_path / "sentences", head=AutoModel)
    assert run(sys.executable, "-c", BUSY_PARENT, *folders, OMP_NUM_THREADS="2").stdout == "{24}\n"
