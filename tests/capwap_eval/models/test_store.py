import json
import multiprocessing
import shutil
import sys
import threading

import pytest

from capwap_eval import CapwapWarning, InputError
from capwap_eval._models.store import OTHERS, Store, computing_afresh, key_of, store_path
from capwap_eval.bench._main import main
from capwap_eval.toolkit import cached_results
from support import run


@pytest.fixture(autouse=True)
def empty_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("CAPWAP_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("CAPWAP_CACHE_ANSWERS", "1")


def put(store, key, value):
    with store.writing() as keep:
        return keep(key, value)


def test_results_outlast_their_store_until_the_folder_is_deleted():
    value = ["é\ud800", 0.1 + 0.2, None]
    store = Store()
    assert put(store, key_of(700), value)
    assert Store().get(map(key_of, range(1200))) == {key_of(700): value}
    shutil.rmtree(store_path().parent)
    assert store.get([key_of(700)]) == {}
    assert put(store, key_of(1), 1)


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_threads_and_forked_processes_write_at_once():
    store = Store()

    def write(start):
        for number in range(start, start + 10):
            put(store, key_of(number), number)

    kinds = [threading.Thread, multiprocessing.get_context("fork").Process] * 2
    workers = [kind(target=write, args=(10 * index,)) for index, kind in enumerate(kinds)]
    for worker in workers:
        worker.start()
    for worker in workers:
        worker.join()
    assert sorted(store.get(map(key_of, range(40))).values()) == list(range(40))


@pytest.mark.parametrize("spoilt", ["answers/format-1.sqlite3", "answers"])
def test_a_damaged_or_unwritable_cache_gives_one_warning_and_is_left_alone(spoilt):
    path = store_path().parent.parent / spoilt
    path.parent.mkdir(parents=True)
    path.write_text("not a database" * 99)
    store = Store()
    with pytest.warns(CapwapWarning, match="cannot be used .* Delete it if it is damaged") as caught:
        assert [put(store, b"a", 1), put(store, b"b", 2), store.get([b"a", b"b"])] == [True, False, {b"a": 1}]
    assert len(caught) == 1
    assert path.read_text() == "not a database" * 99


def test_turned_off_it_is_neither_read_nor_written(monkeypatch):
    put(Store(), b"a", 1)
    monkeypatch.setenv("CAPWAP_CACHE_ANSWERS", "0")
    assert (Store().get([b"a"]), put(Store(), b"b", 2)) == ({}, False)
    monkeypatch.setenv("CAPWAP_CACHE_ANSWERS", "off")
    with pytest.raises(InputError, match="Choose from: 0, 1"):
        Store().get([b"a"])


def test_the_doctor_says_where_it_is_and_whether_it_works(capsys):
    def finding():
        main(["doctor", "--reader", "nobody/not-downloaded", "--format", "json"])
        return json.loads(capsys.readouterr().out)["checks"]["answers"]

    put(Store(), b"a", "long" * 100_000)
    assert f"0.4 MB of models' results in {store_path().parent};" in finding()["detail"]
    store_path().write_text("not a database" * 99)
    assert "Delete it if it is damaged" in finding()["detail"]


def test_only_what_is_missing_is_computed_and_a_nan_is_never_kept():
    asked = []

    def lengths(signature, texts):
        def compute(new):
            asked.append(new)
            return ((each, len(each) or float("nan")) for each in reversed(new))

        return cached_results(signature, texts, compute)

    assert lengths("one", ["a", "bb", "a"]) == {"a": 1, "bb": 2}
    assert lengths("one", ["bb", "ccc", ""])["bb"] == 2
    lengths("one", ["", "a"]), lengths("another", ["a"])
    with computing_afresh():
        lengths("one", ["a"])
    assert asked == [["a", "bb"], ["ccc", ""], [""], ["a"], ["a"]]


def test_a_full_cache_drops_its_oldest_entries_and_never_a_chat_models(monkeypatch):
    put(Store(), b"paid for", "yes")
    for megabytes, start in ((4, 0), (1, 3000)):  # the second time, the file has to shrink
        monkeypatch.setenv("CAPWAP_CACHE_MB", str(megabytes))
        for first in range(start, start + 3000, 500):
            cached_results("", range(first, first + 500), lambda new: ((each, "x" * 1000) for each in new))
        assert megabytes * 0.25e6 < store_path(OTHERS).stat().st_size <= megabytes * 0.5e6
    assert cached_results("", [0, 5999], lambda new: ((each, "new") for each in new)) == {0: "new", 5999: "x" * 1000}
    assert Store().get([b"paid for"]) == {b"paid for": "yes"}
    monkeypatch.setenv("CAPWAP_CACHE_MB", "1GB")
    with pytest.raises(InputError, match="CAPWAP_CACHE_MB is '1GB'"):
        put(Store(), b"a", 1)


@pytest.mark.slow
def test_a_killed_run_keeps_what_it_had_computed():
    program = """
import os, time
from capwap_eval.toolkit import cached_results

def compute(new):
    yield from ((each, each) for each in new[:50])
    time.sleep(2)
    yield from ((each, each) for each in new[50:5000])
    os.kill(os.getpid(), 9)

cached_results("", range(9999), compute)"""
    run(sys.executable, "-c", program, status=-9)
    found = cached_results("", range(9999), lambda new: ((each, None) for each in new))
    assert [found[each] for each in range(50)] == list(range(50))
    assert all(value in (key, None) for key, value in found.items())


def test_the_command_clears_it_even_where_it_is_damaged(capsys):
    put(Store(), b"a", "long" * 100_000)
    store_path(OTHERS).write_text("not a database" * 99)
    assert [main(["cache"]), main(["cache", "--clear"])] == [0, 0]
    assert [line[:6] for line in capsys.readouterr().out.splitlines()] == ["0.4 MB", "0.0 MB"]
    assert Store().get([b"a"]) == {}
    assert put(Store(OTHERS), b"a", 1)
