import math
import pickle
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from capwap_eval import CapwapWarning, InputError, Metric, PluginError, metric, reward, score
from support import QUESTIONS, LastWordReader, RootMeanSquare, run

words = st.lists(st.sampled_from(["a", "red", "sofa", "box", "playing", "."]), max_size=5).map(" ".join)
batches = st.lists(st.tuples(words, st.sampled_from([1, "2.jpg"])), min_size=1, max_size=6)


class Repeats(Metric):
    name = "repeats"
    direction = "lower"
    bounds = (0, 1)

    def measure(self, examples):
        texts = [example.caption.split() for example in examples]
        return [(len(each) - len(set(each)), len(each)) for each in texts]


def mixed():
    return reward({"qa_supported": 1, "answer_present": 2, Repeats: 0.5}, QUESTIONS, reader=LastWordReader())


def test_a_reward_is_the_weighted_sum_with_lower_is_better_turned():
    captions, image_ids = ["it is red", "red red"], [1, 1]
    assert mixed().parts(captions, image_ids) == {
        "qa_supported": [0.5, 0],
        "answer_present": [1, 1],
        "repeats": [0, -0.25],
    }
    assert mixed()(captions, image_ids=image_ids) == [1.5, 0.75]


@given(batches)
def test_a_reward_never_depends_on_its_batch_and_silence_never_wins(batch):
    made = mixed()
    rewards = mixed()(*map(list, zip(*batch, strict=True)))
    assert rewards == [made([caption], [image_id])[0] for caption, image_id in batch]
    assert min(rewards) >= -0.5
    assert made(["", "...", " "], [1, 2, 1]) == [-0.5] * 3


def test_one_name_is_one_number_as_a_score_and_as_a_reward():
    captions = {1: "so very red", 2: "a box"}
    report = score(captions, QUESTIONS, reader=LastWordReader())
    parts = reward("capwap", QUESTIONS, reader=LastWordReader()).parts(captions)
    assert parts == {key: [row[key] for row in report.per_caption] for key in report}


def test_data_may_come_with_each_batch_and_replaces_the_rewards_own():
    sent = [[("What is red?", "sofa")], [("What is red?", "bus")]]
    assert reward("answer_present")(["a red sofa"] * 2, qa_pairs=sent) == [1, 0]
    assert reward("answer_present", QUESTIONS)(["a red sofa"] * 2, [1, 1], qa_pairs=sent) == [1, 0]
    assert reward("answer_present")([]) == []


def test_prepare_sees_the_whole_set_once():
    sizes = []

    class Prepared(Repeats):
        needs = ("references",)

        def prepare(self, corpus):
            sizes.append(len(corpus.references))

    made = reward(Prepared, references={1: ["a"], 2: ["b"], 3: ["c"]})
    assert made(["a"], [1]) == made(["b"], [2])
    assert sizes == [3]


def test_repeated_pairs_are_read_once_across_batches():
    reader = LastWordReader()
    made = reward("capwap", QUESTIONS, reader=reader)
    assert made(["a box"] * 3, [2] * 3) == made(["a box"], [2]) * 3
    assert reader.calls == [[("Where is the cat?", "A box.")]]


def test_only_a_metric_without_a_direction_takes_a_negative_weight():
    with pytest.raises(InputError, match="would reward worse captions"):
        reward({Repeats: -1})
    with pytest.warns(CapwapWarning, match="no upper bound"):
        assert reward({RootMeanSquare: -0.5})(["a b c d"]) == [-2]


@pytest.mark.parametrize("weight", [math.nan, math.inf, "1", None, True])
def test_a_weight_is_a_finite_number(weight):
    with pytest.raises(InputError, match="Give a finite number"):
        reward({"answer_present": weight})


@pytest.mark.parametrize(
    ("captions", "image_ids", "message"),
    [
        (["a box", "a bus"], [2, 99], "'answer_present' cannot reward the caption 'a bus' of image 99"),
        (["a box"], None, "Call the reward with image_ids"),
        (["a box"], [1, 2], "one id for each caption"),
        ([["a box", "a bus"]], [2], "flat list"),
        ([None], [2], "not text"),
    ],
)
def test_a_wrong_batch(captions, image_ids, message):
    with pytest.raises(InputError, match=message):
        reward("answer_present", QUESTIONS)(captions, image_ids)


def test_nan_names_the_metric_and_the_caption():
    @metric
    def unsure(caption):
        return math.nan if caption == "b" else 0

    with pytest.raises(PluginError, match="'unsure' failed on the caption 'b' of image 8"):
        reward("unsure")(["a", "b", "c"], [7, 8, 9])


@pytest.mark.slow
def test_a_reward_pickles_without_its_model_and_works_in_another_process(tmp_path):
    @metric
    def only_defined_here(caption):
        return len(caption)

    made = reward({"qa_em": 1, "only_defined_here": 0.5}, QUESTIONS)
    assert made(["In a box"], [2]) == [5]
    (tmp_path / "reward").write_bytes(pickle.dumps(made))
    assert (tmp_path / "reward").stat().st_size < 20_000
    program = "import pickle; print(pickle.load(open('reward', 'rb'))(['In a box'], [2]))"
    assert run(sys.executable, "-c", program, cwd=tmp_path).stdout == "[5.0]\n"


@pytest.mark.parametrize("ids", [None, [0]])
def test_a_completions_length_ends_no_run(ids):
    with pytest.warns(CapwapWarning, match="first 99,999 characters"):
        assert reward("length")(["dog " * 50_000], ids) == [25_000]
