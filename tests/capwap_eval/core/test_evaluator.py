import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from capwap_eval import CapwapWarning, InputError, Metric, PluginError, reward, score
from capwap_eval._core import caption_set
from capwap_eval._core.evaluator import Evaluator, Settings
from capwap_eval._core.selection import load_metrics
from capwap_eval._inputs.captions import load_captions
from capwap_eval._report.storage import to_document
from support import LastWordReader

METRICS = ["qa_f1", "bleu_2", "cider:idf=coco", "chair_i", "vocabulary_coverage", "length"]
INPUTS = {
    "qa_pairs": {1: [("What is it?", "dog")], 2: [("Where is it?", "sofa"), ("What is it?", "cat")]},
    "references": {1: ["a dog runs", "a red dog"], 2: ["a cat on a sofa"], 3: ["a red bus"]},
}
texts = st.lists(st.sampled_from(["a", "red", "dog", "cat", "sofa", "bus"]), min_size=1, max_size=5).map(" ".join)
records = st.lists(st.fixed_dictionaries({"image_id": st.integers(1, 4), "caption": texts}), max_size=6).map(
    lambda found: [*found, {"image_id": 1, "caption": "a dog"}]
)


@pytest.mark.filterwarnings("ignore::capwap_eval.CapwapWarning")
@settings(max_examples=20)
@given(records, st.integers(1, 3))
def test_a_report_does_not_depend_on_the_size_of_its_batches(captions, size):
    def document():
        return to_document(score(captions, metrics=METRICS, reader=LastWordReader(), **INPUTS)._results)

    whole = document()
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(caption_set, "BATCH_SIZE", size)
        assert document() == whole


def test_a_metric_is_prepared_once_and_never_gets_more_than_a_batch(monkeypatch):
    calls = []

    class Spy(Metric):
        name = "spy"

        def prepare(self, corpus):
            calls.append("prepare")

        def measure(self, examples):
            calls.append(len(examples))
            return [1] * len(examples)

    monkeypatch.setattr(caption_set, "BATCH_SIZE", 2)
    assert score(["a"] * 5, metrics=Spy)["spy"] == 1
    assert calls == ["prepare", 2, 2, 1]


def test_rows_whose_length_depends_on_the_batch_are_refused(monkeypatch):
    class Ragged(Metric):
        name = "ragged"

        def measure(self, examples):
            return np.ones((len(examples), 1 + len(examples)))

    monkeypatch.setattr(caption_set, "BATCH_SIZE", 2)
    with pytest.raises(PluginError, match=r"'ragged'.*same length in every batch"):
        score(["a"] * 3, metrics=Ragged)


@pytest.mark.filterwarnings("ignore:.*most captions equal")
def test_shards_that_are_joined_and_measured_apart_add_up_to_the_score():
    references = {n: [f"a dog with {n} spots", "a dog runs"] for n in range(120)}
    captions = {n: f"a dog with {n - n % 2} spots" for n in range(120)}
    evaluator = Evaluator.load(load_metrics(["cider", "bleu_4"]), {"references": references}, Settings.checked())
    evaluator.prepare(evaluator.corpus())
    shards = [{n: text for n, text in captions.items() if n % 3 == shard} for shard in range(3)]
    batches = [evaluator.join(load_captions(shard), prefer_columns=False) for shard in shards]
    for key, expected in score(captions, references=references, metrics=["cider", "bleu_4"]).items():
        sums = sum(evaluator.measure(key, batch).sum(axis=0, keepdims=True) for batch in batches)
        assert evaluator.metrics[key].value(sums) == pytest.approx(expected, rel=1e-12)


def test_a_score_prefers_the_argument_and_a_reward_the_batchs_column():
    captions, references = [{"image_id": 1, "caption": "a dog", "references": ["a dog"]}], {1: ["two cats"]}
    assert score(captions, references=references, metrics="rouge_l")["rouge_l"] == 0
    assert reward("rouge_l", references=references)(captions) == [1]


def test_a_score_leaves_out_an_image_that_lacks_an_input_and_a_reward_refuses_it():
    captions, references = {1: "a dog", 2: "a cat"}, {1: ["a dog"]}
    with pytest.warns(CapwapWarning, match="1 with a caption but no references"):
        assert score(captions, references=references, metrics="rouge_l")["rouge_l"] == 1
    made = reward("rouge_l", references=references)
    made.check_images([1])
    for attempt in (lambda: made(captions), lambda: made.check_images([1, 2])):
        with pytest.raises(InputError, match="of image 2: that image has no references"):
            attempt()
