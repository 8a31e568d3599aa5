import json
import os
import pickle
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from capwap_eval import CapwapWarning, InputError, Report, compare, score
from capwap_eval._base import decoding
from support import QUESTIONS, LastWordReader, RootMeanSquare, Vocabulary

# Never write this file again: it stands for what users saved. A new format version gets a file of its own.
VERSION_1 = Path(__file__).with_name("report_v1.json")


def made(reader=None):
    captions = {2: ["Un caf\u00e9\u2028in a box", ""], "0001.jpg": "The sofa is red", 3: "A bus"}
    questions = [{**each, "group": each["question"].split()[0]} for each in QUESTIONS]
    with pytest.warns(CapwapWarning):
        return score(
            captions, questions, metrics=["qa_f1", RootMeanSquare, Vocabulary], reader=reader or LastWordReader()
        )


def everything(report, newer=()):
    evidence = {
        key: [{k: v for k, v in each.items() if k not in newer} for each in report.evidence(key)] for key in report
    }
    groups = {name: everything(group, newer) for name, group in report.groups.items()}
    return dict(report), report.per_caption, report.intervals, report.coverage, report.signature, evidence, groups


def test_a_report_survives_saving_and_pickling_whole(tmp_path):
    report = made()
    report.save(tmp_path / "new" / "report.json")
    for copy in (Report.load(tmp_path / "new" / "report.json"), pickle.loads(pickle.dumps(report))):
        assert everything(copy) == everything(report)
        assert str(copy) == str(report)


def test_a_file_of_format_version_1_opens_whole():
    stored, signed = Report.load(VERSION_1), LastWordReader()
    signed.signature = {"model": "support.LastWordReader"}
    assert everything(stored) == everything(made(signed), newer=("start", "end"))
    with pytest.warns(CapwapWarning, match="Only one report records the settings of the model behind 'qa_f1'"):
        assert compare(stored, made())["qa_f1"].difference == 0


@pytest.mark.parametrize(
    ("version", "message"), [(99, "format version 99.*Upgrade"), ("1", "damaged"), (0, "format_version cannot be 0")]
)
def test_only_a_newer_format_asks_for_an_upgrade(tmp_path, version, message):
    (tmp_path / "r.json").write_text(json.dumps({"format": "capwap-report", "format_version": version}))
    with pytest.raises(InputError, match=message):
        Report.load(tmp_path / "r.json")


def test_a_report_may_be_larger_than_an_input_file(monkeypatch):
    monkeypatch.setattr(decoding, "MAX_FILE_BYTES", 100)
    assert Report.load(VERSION_1) == made()


def test_another_file_is_not_taken_for_a_report(tmp_path):
    (tmp_path / "r.json").write_text('{"scores": {}}')
    with pytest.raises(InputError, match="not a saved report"):
        Report.load(tmp_path / "r.json")


@given(st.data(), st.sampled_from([None, "text", -1, [], {}, [[]], True]))
def test_a_damaged_report_is_usable_or_refused_by_name(tmp_path_factory, data, wrong):
    document = node = json.loads(VERSION_1.read_text(encoding="utf-8"))
    while True:
        key = data.draw(st.sampled_from(list(node) if isinstance(node, dict) else range(len(node))))
        if not (isinstance(node[key], dict | list) and node[key] and data.draw(st.integers(0, 4))):
            break
        node = node[key]
    node[key] = wrong
    path = tmp_path_factory.getbasetemp() / "damaged.json"
    path.write_text(json.dumps(document))
    try:
        report = Report.load(path)
    except InputError as error:
        assert "damaged.json" in str(error)
    else:
        assert everything(pickle.loads(pickle.dumps(report))) == everything(report)
        assert "qa_f1" in str(report)


def test_a_failed_save_keeps_the_earlier_file(tmp_path, monkeypatch):
    def disk_full(_):
        raise OSError(28, "No space left on device")

    (tmp_path / "report.json").write_text("earlier")
    monkeypatch.setattr(os, "fsync", disk_full)
    with pytest.raises(InputError, match="No space left"):
        made().save(tmp_path / "report.json")
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"report.json": "earlier"}


def test_an_older_report_is_not_compared_in_silence_with_one_that_cut_reasoning(tmp_path):
    captions = {1: "<think>hm</think> a dog", 2: "a cat"}
    score(captions, metrics="length", extract="none").save(path := tmp_path / "old.json")
    path.write_text(json.dumps({key: value for key, value in json.loads(path.read_text()).items() if key != "inputs"}))
    with pytest.warns(CapwapWarning, match="dropped from 1 caption"):
        new = score(captions, metrics="length")
    with pytest.warns(CapwapWarning, match="the other is older"):
        compare(Report.load(path), new)
