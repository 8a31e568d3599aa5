"""The Java programs on machines as they come: without Java, in another locale, and with processes that die."""

import json
import multiprocessing
import os
import shutil
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, HTTPServer

import psutil
import pytest

from capwap_eval import Metric, SetupError, score
from capwap_plugins import _batches
from capwap_plugins._programs import process
from capwap_plugins._programs.java import Java
from capwap_plugins.language import grammar
from capwap_plugins.ngrams import meteor
from capwap_plugins.scene_graphs import spice
from support import ROOT, run, values

PROGRAMS = {"meteor": meteor.PROGRAM, "spice": spice.PROGRAM, "grammar_errors": grammar.PROGRAM}
CAPTION, REFERENCES = ["It is a dogs running on the grass"], ["A dog runs in the grass."]
ECHO = [sys.executable, "-uc", "import sys\nfor line in sys.stdin: print(line.strip())"]
each_program = pytest.mark.parametrize("metric", PROGRAMS)


@pytest.fixture
def bare_path(tmp_path, monkeypatch):
    """A path with no Java on it, and none in the cache."""
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.delenv("JAVA_HOME", raising=False)
    monkeypatch.setattr(Java, "version", "absent")
    return tmp_path


def test_without_java_the_plain_metrics_work(bare_path):
    report = score(CAPTION, references=[REFERENCES], metrics=["bleu_1", "rouge_l", "cider:idf=coco", "object_recall"])
    assert min(report.values()) > 0


@each_program
def test_without_java_the_others_say_so_before_any_work(bare_path, metric):
    class Work(Metric):
        name = "work"

        def measure(self, examples):
            pytest.fail("work began")

    with pytest.raises(SetupError, match=r"needs Java \d+ or later.*no java on the path.*capwap-bench setup java"):
        score(CAPTION, references=[REFERENCES], metrics=[Work, metric])


@pytest.mark.parametrize(
    ("version", "metric", "message"),
    [("1.8.0_472", "spice", "SPICE needs Java 11.*is Java 8"), ("17.0.1", "grammar_errors", "a JDK.*has no compiler")],
)
def test_an_unfit_java_is_named(bare_path, version, metric, message):
    (bare_path / "java").write_text(f"#!/bin/sh\necho 'openjdk version \"{version}\"' >&2\n")
    (bare_path / "java").chmod(0o755)
    with pytest.raises(SetupError, match=message):
        values(metric, CAPTION, REFERENCES)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("metric", "name"),
    [("spice", "corenlp"), ("grammar_errors", "languagetool"), ("spice_fast", "spacy"), ("adjective_rate", "nltk")],
)
def test_what_is_not_set_up_is_named_with_its_command(tmp_path, monkeypatch, metric, name):
    java = Java().find()
    monkeypatch.setenv("JAVA_HOME", str(java.resolve().parent.parent))
    monkeypatch.setenv("CAPWAP_CACHE", str(tmp_path))
    monkeypatch.setenv("LTP_PATH", str(tmp_path))
    with pytest.raises(SetupError, match=f"capwap-bench setup {name}"):
        values(metric, CAPTION, REFERENCES)


@pytest.mark.slow
@each_program
def test_a_process_killed_mid_run_gives_a_clear_error_and_the_next_call_works_in_any_locale(
    metric, monkeypatch, tmp_path
):
    monkeypatch.chdir(tmp_path)
    before = files_in(tmp_path)
    expected = values(metric, CAPTION, REFERENCES)
    victim = PROGRAMS[metric].process.popen
    module = _batches if metric == "grammar_errors" else process
    real_progress = module.progress

    def killing_progress(*arguments):
        bar = real_progress(*arguments)
        bar.update = lambda *_: (victim.kill(), victim.wait())  # once the first answer is in
        return bar

    with monkeypatch.context() as patch, pytest.raises(SetupError, match=r"process of \w+ stopped.*next call"):
        patch.setattr(module, "progress", killing_progress)
        values(metric, [f"a dog number {number} runs in a wide green field" for number in range(5000)], REFERENCES)
    monkeypatch.setenv("LC_ALL", "de_DE.UTF-8")
    for variable in ("JAVA_TOOL_OPTIONS", "_JAVA_OPTIONS"):
        monkeypatch.setenv(variable, "-Duser.language=de -Duser.country=DE -Dfile.encoding=ISO-8859-1")
    assert values(metric, CAPTION, REFERENCES) == expected != [0]
    assert files_in(tmp_path) == before, "a read-only installation would fail"


def files_in(working_folder):
    """With those beside the code, the jars and the resources."""
    folders = [working_folder, ROOT / "plugins", meteor.MeteorJar().find().parents[1], Java().folder.parent.resolve()]
    paths = (path for folder in folders for path in folder.rglob("*") if "__pycache__" not in path.parts)
    return {path: path.stat().st_mtime_ns for path in paths if path.is_file()}


FIFTY_CALLS = """
import json, os, signal, psutil
from capwap_eval import score
pids = set()
for number in range(50):
    assert score([f"a apple on plate {number}"], metrics="grammar_errors")["grammar_errors"] == 1
    pids |= {child.pid for child in psutil.Process().children(recursive=True)}
addresses = [each.laddr.ip for pid in pids for each in psutil.Process(pid).net_connections() if each.status == "LISTEN"]
print(json.dumps([list(pids), addresses]), flush=True)
os.kill(os.getpid(), signal.SIGKILL)
"""


@pytest.mark.slow
def test_fifty_calls_use_one_local_server_and_no_proxy_and_it_is_gone_even_after_a_kill():
    heard = []

    class Proxy(BaseHTTPRequestHandler):
        def log_message(self, *arguments):
            heard.append(arguments)

    with HTTPServer(("127.0.0.1", 0), Proxy) as proxy:
        threading.Thread(target=proxy.serve_forever, daemon=True).start()
        address = f"http://127.0.0.1:{proxy.server_port}"
        proxies = {"http_proxy": address, "HTTP_PROXY": address, "all_proxy": address, "no_proxy": "", "NO_PROXY": ""}
        done = run(sys.executable, "-c", FIFTY_CALLS, status=-9, **proxies)
        proxy.shutdown()
    (pid,), (listening,) = json.loads(done.stdout)
    assert heard == []
    assert listening.endswith("127.0.0.1")
    assert has_ended(pid)


def test_at_a_normal_exit_even_a_program_that_ignores_its_input_is_ended():
    script = """import sys
from capwap_plugins._programs.process import Program
command = [sys.executable, "-c", "import time; time.sleep(60)"]
with Program("Sleeper", lambda: command).running() as process: print(process.popen.pid)"""
    assert has_ended(int(run(sys.executable, "-c", script).stdout))


def has_ended(pid):
    for _ in range(100):
        try:
            if psutil.Process(pid).status() == psutil.STATUS_ZOMBIE:
                return True
        except psutil.NoSuchProcess:
            return True
        threading.Event().wait(0.1)
    return False


@pytest.fixture
def echo():
    program = process.Program("Echo", lambda: ECHO)
    yield program
    program.stop()


@pytest.mark.slow
def test_a_program_that_hangs_is_given_up_with_its_standard_error(monkeypatch):
    monkeypatch.setattr(process, "TIMEOUT_SECONDS", 2)
    command = [shutil.which("sh"), "-c", "echo stuck >&2; exec sleep 60"]
    with pytest.raises(SetupError, match=r"no answer for 2 seconds.*stuck"):
        process.Program("Sleeper", lambda: command).ask_each(["x", "x" * 10**6], str)


def test_an_interrupted_call_leaves_no_answer_for_the_next(echo):
    def interrupted(reply):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        echo.ask_each(["1", "2", "3"], interrupted)
    assert echo.ask_each(["4"], int) == [4]


def test_a_senseless_answer_is_an_error(echo):
    with pytest.raises(SetupError, match="answered 'Error: no'"):
        echo.ask_each(["Error: no"], int)


def test_threads_get_their_own_answers(echo):
    batches = [list(range(start, start + 500)) for start in range(0, 4000, 500)]
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(lambda batch: echo.ask_each(list(map(str, batch)), int), batches)) == batches


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_forked_worker_starts_a_process_of_its_own(echo):
    assert echo.ask_each(["1"], int) == [1]
    parents = echo.process.popen.pid

    def work():
        os._exit(0 if echo.ask_each(["2"], int) == [2] and echo.process.popen.pid != parents else 1)

    worker = multiprocessing.get_context("fork").Process(target=work)
    worker.start()
    worker.join(60)
    assert worker.exitcode == 0
    assert (echo.ask_each(["3"], int), echo.process.popen.pid) == ([3], parents)


@pytest.mark.slow
@each_program
def test_a_heap_that_is_too_small_is_named(metric, monkeypatch):
    PROGRAMS[metric].stop()
    monkeypatch.setenv("_JAVA_OPTIONS", "-Xmx24m")
    with pytest.raises(SetupError, match=r"ran out of memory.*OutOfMemoryError.*_JAVA_OPTIONS"):
        values(metric, CAPTION, REFERENCES)


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="it needs ulimit -v")
@pytest.mark.parametrize("megabytes", [400, 1000, 2400])
def test_a_limit_on_memory_is_not_taken_for_a_missing_java(tmp_path, monkeypatch, megabytes):
    (tmp_path / "bin").mkdir()
    (java := tmp_path / "bin" / "java").write_text(
        f'#!/bin/sh\nulimit -v {megabytes}000\nexec "{Java().find()}" "$@"\n'
    )
    java.chmod(0o755)
    meteor.PROGRAM.stop()
    for variable in ("JAVA_HOME", "TMPDIR"):
        monkeypatch.setenv(variable, str(tmp_path))
    with pytest.raises(SetupError, match=r"(too little|out of) memory") as caught:
        values("meteor", CAPTION, REFERENCES)
    assert "setup java" not in str(caught.value)
