import json
import pickle
from pathlib import Path

import pytest
from PIL import Image

from capwap_eval import CapwapWarning, Corpus, InputError, Metric, audit, correlate, metric, reward, score
from capwap_eval._core import chat_models
from capwap_eval._core.registry import registry
from capwap_eval._core.selection import default_metrics
from capwap_eval.adapters import TorchMetric, TRLReward
from support import CAPTIONS, REFERENCES, write_lines

URL = "http://127.0.0.1:9/v1#large"  # never contacted: the models here are stand-ins
RATINGS = [{"image_id": n, "caption": "a dog " * n, "rating": n} for n in range(1, 9)]


class Judged(Metric):
    """Leaves the judge out of its provenance, as a careless plugin would."""

    name = "judged"

    def prepare(self, corpus):
        self.model = corpus.chat_model()
        assert corpus.chat_model() is self.model
        if self.model["name"] == "text-only":
            raise InputError("It reads only text.")

    def measure(self, examples):
        return [len(self.model["name"]) + len(each.caption) for each in examples]


@pytest.fixture(autouse=True)
def loaded(monkeypatch):
    models = []

    def load(name, **settings):
        models.append({"name": name, **settings})
        return models[-1]

    monkeypatch.setattr(chat_models, "load_chat_model", load)
    metric()(Judged)
    return models


VERBS = {
    "score": lambda **given: score(CAPTIONS, metrics="judged", **given),
    "correlate": lambda **given: correlate(RATINGS, metrics="judged", **given),
    "audit": lambda **given: audit("judged", captions=CAPTIONS, attacks="repetition", **given),
    "reward": lambda **given: reward("judged", **given)(["a dog"]),
    "trl": lambda **given: TRLReward(reward("judged", **given))(completions=["a dog"]),
    "torchmetrics": lambda **given: TorchMetric("judged", inputs=given)(["a dog"]),
}


@pytest.mark.parametrize("verb", VERBS)
def test_every_verb_passes_on_the_judge_and_the_cap(verb, loaded):
    VERBS[verb](judge=URL, max_requests=7, device="cpu")
    assert loaded == [{"name": URL, "device": "cpu", "max_requests": 7}]


@pytest.mark.parametrize(
    "command",
    [
        "score r.jsonl",
        "correlate r.jsonl",
        "audit --captions r.jsonl --attacks repetition",
        "fit r.jsonl --out blend.json",
        "run r.jsonl --out board",
    ],
)
def test_every_command_passes_them_on(command, loaded, output_of):
    write_lines(Path("r.jsonl"), RATINGS)
    output_of(*command.split(), "--metrics", "judged", "--judge", URL, "--max-requests", 0)
    assert loaded == [{"name": URL, "device": None, "max_requests": 0}]


def test_a_pickled_reward_keeps_its_judge(loaded):
    assert pickle.loads(pickle.dumps(reward("judged", judge="big", max_requests=3)))(["a"]) == [4]
    assert loaded == [{"name": "big", "device": None, "max_requests": 3}] * 2


def test_a_corpus_that_is_made_by_hand_has_the_default_judge():
    corpus = Corpus([], [], [], [], None, "cpu", "fp32")
    assert corpus.chat_model() == {"name": chat_models.DEFAULT_JUDGE, "device": "cpu", "max_requests": None}
    assert corpus.chat_model("other")["name"] == "other"


def test_a_plan_names_a_server_or_a_folder_beside_it_and_scores_are_not_reused(loaded, json_of):
    Path("plans/model").mkdir(parents=True)
    write_lines(Path("plans/a.jsonl"), RATINGS)
    boards = []
    for judge in (URL, "model"):
        settings = {"systems": "a.jsonl", "out": "board", "metrics": "judged", "judge": judge, "max_requests": 5}
        Path("plans/plan.toml").write_text("".join(f"{key} = {json.dumps(each)}\n" for key, each in settings.items()))
        boards.append(json_of("run", "plans/plan.toml"))
    assert [(each["name"], each["max_requests"]) for each in loaded] == [(URL, 5), (str(Path("plans/model")), 5)]
    assert boards[0] != boards[1]


@pytest.mark.parametrize("given", [{"judge": 3}, {"judge": " "}, {"max_requests": -1}, {"max_requests": "5"}])
def test_bad_settings_are_named(given):
    with pytest.raises(InputError, match=f"^{next(iter(given))} is"):
        score(CAPTIONS, metrics="length", **given)


def test_a_judge_that_no_metric_asks_is_warned_of():
    with pytest.warns(CapwapWarning, match="A judge was named"):
        score(CAPTIONS, metrics="length", judge=URL)
    with pytest.warns(CapwapWarning, match="A judge was named"):
        reward("length", judge=URL)


@pytest.fixture
def seeing(monkeypatch):
    """It takes the place of the built-in metrics of the picture."""
    kind = type("Seeing", (Judged,), {"name": "seeing", "needs": ("image",), "default": "alone"})
    others = [each for each in registry.defaults() if each.default != "alone"]
    metric()(kind)
    monkeypatch.setattr(registry, "defaults", lambda: [*others, kind])
    return {key: Image.new("RGB", (2, 2)) for key in CAPTIONS}


def test_metrics_of_the_picture_are_defaults_alone_or_with_a_judge(seeing):
    assert list(score(CAPTIONS, images=seeing)) == ["seeing", "length"]
    assert list(score([{"caption": "a dog", "image": seeing[1]}])) == ["seeing", "length"]
    for name in ("qa_pairs", "references", "objects"):
        usual = list(default_metrics({name: True}))
        assert list(default_metrics({name: True, "images": True})) == usual
        assert list(default_metrics({name: True}, judge=URL)) == usual
        assert set(default_metrics({name: True, "images": True}, judge=URL)) == {*usual, "seeing", "length"}
    with pytest.raises(InputError, match=r"nothing to score .* pictures"):
        score(CAPTIONS, judge=URL)


@pytest.mark.filterwarnings("ignore::capwap_eval.CapwapWarning")  # CIDEr's, of so few images
def test_a_default_whose_judge_is_refused_is_not_left_out(seeing):
    with pytest.raises(InputError, match="only text"):
        score(CAPTIONS, references=REFERENCES, images=seeing, judge="text-only")
