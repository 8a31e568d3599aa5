"""The plugins as capwap-lite has them: without torch, transformers, matplotlib or any extra."""

import json
import sys

import pytest

from capwap_eval._core.registry import registry
from capwap_eval.toolkit import Attack
from support import MODEL_FREE, run

pytestmark = pytest.mark.slow

WITH_A_READER = ["qa_em", "qa_f1", "qa_supported", "qa_accuracy", "qa_gain"]
INSTALL = {
    "[java]": "meteor spice",
    "[nlp]": """spice_fast adjective_rate faithfulness supported_claims true_detail false_detail useful_detail repeats
        filler""",
    "[grammar]": "grammar_errors grammar_redundancy grammar_agreement grammar_article grammar_incomplete",
    "[train]": "airl",
    "": """fluency disfluency semantic_similarity alignment_precision alignment_recall entailment contradiction
        clip_score blend image_match image_blend""",
}
SCRIPT = """
import contextlib, io, json, sys, warnings
from importlib.machinery import PathFinder

HIDDEN = "torch transformers matplotlib scipy pandas accelerate tensorboard timm torchmetrics nltk spacy".split()
HIDDEN += ["pycocoevalcap", "language_tool_python"]

class Finder(PathFinder):
    @classmethod
    def find_spec(cls, name, *rest):
        return None if name in HIDDEN else super().find_spec(name, *rest)

def refuse(event, arguments):
    if event in ("socket.getaddrinfo", "socket.connect", "subprocess.Popen"):
        raise SystemExit(f"work began: {event} {arguments}")

sys.meta_path[sys.meta_path.index(PathFinder)] = Finder
sys.addaudithook(refuse)
warnings.simplefilter("ignore")

import numpy as np
from capwap_eval import Answer, SetupError, audit, score
from capwap_eval.bench._main import main
from capwap_plugins.learned import compactness

class Reader:
    def read(self, pairs):
        return [Answer("dog", 3.0)] * len(pairs)

def outcome(job):
    try:
        return job()
    except SetupError as error:
        return str(error)

with contextlib.redirect_stdout(io.StringIO()) as printed:
    main(["metrics", "--format", "json"])
listed = json.loads(printed.getvalue())
captions = {1: "a black dog runs", 2: "a cat in bed"}
inputs = {
    "qa_pairs": dict.fromkeys(captions, [("Which animal is it?", "dog")]),
    "references": {1: ["a black dog runs on grass", "a dog"], 2: ["a white cat sleeps in bed", "a cat"]},
    "images": dict.fromkeys(captions, np.zeros((8, 8, 3), np.uint8)),
    "train_captions": ["a cat in bed"],
    "reader": Reader(),
}
specs = {name: "airl:checkpoint=absent" if name == "airl" else name for name in listed["metrics"]}
scores = {name: outcome(lambda: score(captions, metrics=spec, **inputs)[spec]) for name, spec in specs.items()}
honest = {1: "A black dog runs. The grass is wet.", 2: "A cat is in bed. It sleeps."}
attacked = list(audit("bleu_1", captions=honest, attacks=list(listed["attacks"]), **inputs)["bleu_1"])
vectors = outcome(lambda: compactness(captions, "length"))
print(json.dumps({"listed": listed, "scores": scores, "attacked": attacked, "compactness": vectors}))
"""


@pytest.fixture(scope="module")
def light(tmp_path_factory):
    """With empty caches, and a stop at the first connection or subprocess."""
    empty = str(tmp_path_factory.mktemp("light"))
    return json.loads(run(sys.executable, "-c", SCRIPT, CAPWAP_CACHE=empty, HF_HOME=empty).stdout)


def test_every_plugin_registers_and_is_listed(light):
    listed = light["listed"]
    assert listed["problems"] == []
    assert {*listed["metrics"], *listed["presets"]} == registry.entries().keys()
    assert light["attacked"] == list(listed["attacks"]) == list(registry.extensions(Attack))


def test_the_metrics_that_need_no_more_than_a_reader_work(light):
    assert {name for name, found in light["scores"].items() if isinstance(found, float)} == {
        *MODEL_FREE,
        *WITH_A_READER,
    }


def test_every_other_metric_names_what_to_install_before_any_work(light):
    extras = {name: extra for extra, names in INSTALL.items() for name in names.split()}
    errors = {name: found for name, found in light["scores"].items() if isinstance(found, str)}
    assert errors.keys() == extras.keys()
    for name, error in errors.items():
        assert f'Run `pip install ".{extras[name]}"`' in error, name
    assert "capwap[nlp]" in light["compactness"]
