import json
from pathlib import Path

import pytest

from capwap_eval.bench._main import main

METRIC = """from capwap_eval import metric

@metric
def shouts(caption):
    return float(caption.isupper())
"""
READER = """from capwap_eval import Answer

class LastWord:
    def read(self, pairs):
        return [Answer(caption.split()[-1], 5.0) for _, caption in pairs]
"""


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    files = {"json.py": METRIC, "reader.py": READER, "two.py": READER + READER.replace("LastWord", "Other")}
    files |= {"a.json": '{"1": "A RED SOFA", "2": "A DOG"}', "b.json": '{"1": "a cat", "2": "A DOG"}'}
    files |= {"q.json": '{"1": [["What?", "sofa"]], "2": [["What?", "dog"]]}', "broken.py": "1 / 0"}
    for name, text in files.items():
        Path(name).write_text(text)

    def ran(line):
        status = main([*line.split(), "--format", "json"])
        printed = capsys.readouterr()
        return json.loads(printed.out) if status == 0 else printed.err

    return ran


def test_a_file_gives_a_metric_or_a_reader(run):
    assert run("score b.json --plugin json.py --metrics shouts")["scores"] == {"shouts": 0.5}
    assert "shouts" in run("metrics --plugin json.py")["metrics"]
    for flags in ("--plugin reader.py", "--plugin json.py --plugin two.py --reader Other"):
        assert run(f"score b.json --questions q.json --metrics qa_em {flags}")["scores"] == {"qa_em": 0.5}
    board = run("run a.json b.json --questions q.json --metrics qa_em --plugin reader.py --out board")
    assert [board["columns"]["qa_em"]["cells"][name]["value"] for name in "ab"] == [1, 0.5]


def test_a_faulty_file_is_named(run):
    assert "broken.py failed to load: ZeroDivisionError" in run("score a.json --plugin broken.py")
    assert "missing.py is not a Python file" in run("score a.json --plugin missing.py")
    assert "Choose one with --reader" in run("score a.json --plugin two.py")


def test_compare_tests_two_saved_reports(run):
    for name in "ab":
        run(f"score {name}.json --metrics length --save {name}.report.json")
    found = run("compare a.report.json b.report.json")["differences"]["length"]
    assert (found["a"], found["b"], found["difference"], found["p_value"]) == (2.5, 2, 0.5, 1)
    run("score a.json --metrics vocabulary_size --save c.json")
    assert "a.report.json and c.json: The reports have no metric in common" in run("compare a.report.json c.json")
    assert "a.json" in run("compare a.json c.json")
