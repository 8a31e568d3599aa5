"""On real local clusters. The commands run in processes of their own, since Ray is set up once in a process."""

import json
import os
import select
import signal
import socket
import subprocess
import sys
import time
from collections import Counter

import psutil
import pyarrow.parquet as pq
import pytest

from capwap_eval import score
from shard_files import made_up_rows, write_shards
from support import run

pytestmark = pytest.mark.slow

BENCH = (sys.executable, "-m", "capwap_eval.bench")
ROWS = made_up_rows(240)
PLUGIN = """
import os, time
from pathlib import Path
from capwap_eval import Metric, metric

@metric
class Number(Metric):
    name = "number"

    def prepare(self, corpus):
        with open("prepared", "a") as log:
            print(os.getpid(), file=log)

    def measure(self, examples):
        first = examples[0].image_id
        with open("measured", "a") as log:
            print(first, file=log)
        if Path(f"wait-{first}").exists():
            Path(f"wait-{first}").unlink()
            Path(f"draft-{first}").write_text(str(os.getpid()))
            Path(f"draft-{first}").rename(f"waiting-{first}")
            time.sleep(600)
        return [each.image_id for each in examples]
"""


@pytest.fixture(autouse=True)
def nothing_is_asked_of_any_server(monkeypatch):
    """Any HTTP request that leaves loopback comes to this proxy instead."""
    with socket.create_server(("127.0.0.1", 0)) as proxy:
        for name in ("http_proxy", "https_proxy"):
            monkeypatch.setenv(name, f"http://127.0.0.1:{proxy.getsockname()[1]}")
        monkeypatch.setenv("no_proxy", "127.0.0.1,localhost")
        yield
        assert select.select([proxy], [], [], 0)[0] == []


def process_waiting_at(path, driver):
    deadline = time.monotonic() + 300
    while not path.exists():
        assert driver.poll() is None
        assert time.monotonic() < deadline
        time.sleep(0.1)
    return int(path.read_text())


def test_every_row_comes_out_once_after_a_worker_and_then_the_driver_are_killed(tmp_path):
    write_shards(tmp_path / "in", [*ROWS[:-1], ROWS[-1] | {"caption": None}], count=6)
    (tmp_path / "mine.py").write_text(PLUGIN)
    for first in (40, 160):
        (tmp_path / f"wait-{first}").touch()
    command = [*BENCH, *"filter in --plugin mine.py --metrics number --engine ray --workers 1 --out out".split()]
    (home := tmp_path / "home").mkdir()
    driver, cluster = subprocess.Popen(command, cwd=tmp_path, env=os.environ | {"HOME": str(home)}), []
    try:
        worker = process_waiting_at(tmp_path / "waiting-40", driver)
        cluster = psutil.Process(driver.pid).children(recursive=True)
        ports = [x.laddr for each in cluster for x in each.net_connections() if x.status == psutil.CONN_LISTEN]
        assert {each.ip.removeprefix("::ffff:") for each in ports} == {"127.0.0.1"}
        assert not any(word.endswith("dashboard.py") for each in cluster for word in each.cmdline())
        os.kill(worker, signal.SIGKILL)
        process_waiting_at(tmp_path / "waiting-160", driver)
        cluster = psutil.Process(driver.pid).children(recursive=True)
    finally:
        driver.kill()
        driver.wait()
        _, left = psutil.wait_procs(cluster, timeout=30)
        for each in left:
            each.kill()
    assert 0 < len(list((tmp_path / "out").glob("*.parquet"))) < 6
    assert "1 bad row set aside" in run(*command, cwd=tmp_path).stderr
    found = pq.read_table(tmp_path / "out")
    assert found["image_id"].to_pylist() == found["number"].to_pylist() == list(range(239))
    assert pq.read_table(tmp_path / "out/_bad_rows")["image_id"].to_pylist() == [239]
    times = Counter(map(int, (tmp_path / "measured").read_text().split()))
    assert times == {0: 1, 40: 2, 80: 1, 120: 1, 160: 2, 200: 1}
    assert max(Counter((tmp_path / "prepared").read_text().split()).values()) == 1
    assert not (home / ".ray/auth_token").exists()


def test_two_workers_give_exactly_the_score_of_one_process(tmp_path):
    metrics = ["cider", "bleu_4", "vocabulary_coverage"]
    flags = ["--metrics", *metrics, "--engine", "ray", "--workers", "2", "--format", "json"]
    found, report = (
        json.loads(run(*BENCH, "score", write_shards(tmp_path, ROWS), *flags).stdout),
        score(ROWS, metrics=metrics),
    )
    assert (found["scores"], found["signature"]) == (dict(report), report.signature)
    assert found["intervals"]["cider"] == list(report.intervals["cider"])


def test_the_batch_scorer_runs_in_a_users_own_map_batches(tmp_path):
    program = """
from capwap_eval._streaming.ray_engine import start_local_cluster
from capwap_eval.adapters import BatchScorer

ray = start_local_cluster()
rows = ray.data.read_parquet("in").map_batches(BatchScorer(["length", "cider:idf=coco"]), batch_size=7)
rows.write_parquet("out")"""
    write_shards(tmp_path / "in", [*ROWS[:29], ROWS[29] | {"caption": None}])
    run(sys.executable, "-c", program, cwd=tmp_path)
    *found, bad = pq.read_table(tmp_path / "out").sort_by("image_id").to_pylist()
    expected = score(ROWS[:29], metrics=["length", "cider:idf=coco"]).per_caption
    assert found == [row | own | {"capwap_problem": ""} for row, own in zip(ROWS, expected, strict=False)]
    assert "the caption is None" in bad["capwap_problem"]
