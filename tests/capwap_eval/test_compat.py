"""What the first release pickled still loads."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from capwap_eval import _compat
from support import ROOT, run

RELEASE = "381783b"
STORED = Path(__file__).with_name("pickles_v1.pkl")

CHECK_STORED = """
import pickle, sys
found = pickle.load(open(sys.argv[1], "rb"))  # before anything of CapWAP is imported
import capwap_eval, pytest
captions, ids = found["captions"], found["image_ids"]
assert found["reward"].parts(captions, ids) == {key: pytest.approx(each) for key, each in found["parts"].items()}
assert found["trl"](completions=captions, image_id=ids) == found["reward"](captions, ids)
assert found["pair"] == capwap_eval.QAPair("What colour is the sofa?", ("red",), "colour")
assert found["answer"] == capwap_eval.Answer("red", 3.0)
assert type(found["error"]) is capwap_eval.InputError
assert found["comparison"]["length"].difference == 0.5
assert isinstance(found["reader"], capwap_eval.Reader) and found["with_reader"]([""], [1]) == [0]
"""
PICKLE_EVERY_METRIC = """
import json, pickle, warnings
import capwap_eval
from capwap_eval import Example, Metric, metric, reward, shared, toolkit
from capwap_eval._registry import registry
from capwap_eval.toolkit import sentence_form

@shared
def tokens(examples: list[Example]):
    return [toolkit.tokenize(sentence_form(each.caption)) for each in examples]

class Tokens(Metric):
    name = "tokens"
    def measure(self, examples):
        return [len(each) for each in tokens(examples)]

@metric("width", bounds=(0, 99))
def width(caption, image, extra=1):
    return image.width + extra

warnings.simplefilter("ignore")
capwap_eval._running.prepare = lambda *_: None  # a reward is pickled unprepared, so no model is needed
names = [name for name, each in registry.entries().items() if isinstance(each.target, type) and name != "airl"]
inputs = {"references": {1: ["a dog"]}, "train_captions": ["a dog"], "images": {1: b"P6 2 1 255 abcdef"}}
pickle.dump([reward([Tokens, "width:extra=2"], **inputs), reward(names, **inputs)], open("rewards", "wb"))
"""
LOAD_EVERY_METRIC = """
import json, pickle
from capwap_eval.toolkit import load_metrics
own, every = pickle.load(open("rewards", "rb"))
old = {key: metric for key, metric in every._recipe.metrics.items() if key != "width"}
changed = [key for key, new in load_metrics(list(old)).items() if vars(new).keys() - vars(old[key]).keys()]
print(json.dumps([own.parts(["a dog runs"], [1]), len(old), changed]))
"""


def test_no_alias_hides_a_real_module():
    paths = [ROOT / "capwap_eval" / name.replace(".", "/") for name in _compat._MOVED]
    assert [path for path in paths if path.with_suffix(".py").exists() or (path / "__init__.py").exists()] == []


def test_stored_pickles_load_in_a_new_process():
    """Never regenerate the file: the release wrote it."""
    assert run(sys.executable, "-c", CHECK_STORED, STORED).stderr == ""


@pytest.mark.slow
def test_the_release_can_send_every_metric_and_a_notebooks_own(tmp_path):
    """Code that is pickled by value suits one version of Python only, so the release itself is run."""
    archive = ["git", "archive", "--output", tmp_path / "release.zip", RELEASE, "capwap_eval", "plugins"]
    if not shutil.which("git") or subprocess.run(archive, cwd=ROOT, capture_output=True).returncode:
        pytest.skip(f"this copy of the project lacks the commit {RELEASE}")
    shutil.unpack_archive(tmp_path / "release.zip", tmp_path / "release")
    paths = f"{tmp_path}/release:{tmp_path}/release/plugins"
    run(sys.executable, "-c", PICKLE_EVERY_METRIC, cwd=tmp_path, PYTHONPATH=paths)
    parts, count, changed = json.loads(run(sys.executable, "-c", LOAD_EVERY_METRIC, cwd=tmp_path).stdout)
    assert (parts, changed) == ({"tokens": [3], "width:extra=2": [4]}, [])
    assert count > 35
