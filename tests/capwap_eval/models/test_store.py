import json
import multiprocessing
import shutil
import threading

import pytest

from capwap_eval import CapwapWarning, InputError
from capwap_eval._models.store import Store, key_of, store_path
from capwap_eval.bench._main import main


@pytest.fixture(autouse=True)
def empty_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("CAPWAP_CACHE", str(tmp_path / "cache"))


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
    assert f"0.4 MB of chat models' answers in {store_path().parent}." in finding()["detail"]
    store_path().write_text("not a database" * 99)
    assert "Delete it if it is damaged" in finding()["detail"]
