import pickle
import threading
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import numpy as np
import pytest
from PIL import Image

from capwap_eval import InputError, Metric, reward
from capwap_eval.adapters import EasyR1Reward, VerlReward, swift_reward
from support import REFERENCES

WEIGHTS = {"rouge_l": 1.0, "dangling_endings": 0.5}
TEXTS = ["<think>A cat?</think>a dog runs", "a cat sleeps in a"]
EXPECTED = reward(WEIGHTS, references=REFERENCES)(["a dog runs", TEXTS[1]], [1, 2])

pytestmark = pytest.mark.filterwarnings("ignore:.*(were dropped|was dropped)")


@pytest.fixture
def made():
    return reward(WEIGHTS, references=REFERENCES)


def reward_file(folder, adapter):
    lines = ["from capwap_eval import adapters, reward", f"made = reward({WEIGHTS!r}, references={REFERENCES!r})"]
    (folder / "reward.py").write_text("\n".join([*lines, f"compute_score = adapters.{adapter}(made)"]))
    return str(folder / "reward.py")


@pytest.mark.parametrize(
    "given",
    [
        {"ground_truth": "2", "extra_info": {"index": 9, "num_turns": None}},
        {"ground_truth": "anything", "extra_info": {"image_id": np.int64(2)}},
        {"ground_truth": {"references": np.array(REFERENCES[2], object)}, "extra_info": None},
    ],
)
def test_verl_finds_the_image_in_either_place(made, given):
    found = pickle.loads(pickle.dumps(VerlReward(made)))(data_source="photos", solution_str=TEXTS[1], **given)
    assert found == {"score": EXPECTED[1], "rouge_l": pytest.approx(EXPECTED[1] + 0.5), "dangling_endings": -0.5}


def test_verl_reads_a_picture_from_its_path(tmp_path):
    def width(caption, image):
        return image.width

    Image.new("RGB", (7, 3)).save(tmp_path / "a.png")
    assert VerlReward(width)("photos", "a dog", "", {"image": str(tmp_path / "a.png")})["score"] == 7


def test_verls_threads_share_batches_and_one_fault_fails_one_call():
    sizes, released = [], threading.Event()

    class Slow(Metric):
        name, needs = "slow", ("references",)

        def measure(self, examples):
            released.wait(10)
            sizes.append(len(examples))
            return [len(each.caption) for each in examples]

    function = VerlReward(reward(Slow, references=REFERENCES))
    with ThreadPoolExecutor(32) as pool:
        calls = [pool.submit(function, "photos", "a" * n, "404" if n == 32 else "1") for n in range(1, 33)]
        threading.Timer(0.3, released.set).start()
        assert [each.result()["score"] for each in calls[:-1]] == list(range(1, 32))
        with pytest.raises(InputError, match="image '404'"):
            calls[-1].result()
    assert max(sizes) >= 8


def test_easyr1(made):
    samples = [
        {"response": text, "response_length": 5, "ground_truth": key} for key, text in zip("12", TEXTS, strict=True)
    ]
    assert [each["overall"] for each in EasyR1Reward(made)(samples)] == EXPECTED
    own = [each | {"ground_truth": REFERENCES[int(each["ground_truth"])]} for each in samples]
    assert [each["overall"] for each in EasyR1Reward(WEIGHTS, columns={"references": "ground_truth"})(own)] == EXPECTED


def test_swifts_own_column_of_boxes_is_not_taken_for_labels():
    function = swift_reward("chair_s")(args=None)
    boxes = [{"ref": ["cat"], "bbox": [[0, 0, 1, 1]]}]
    assert function(["a cat"], references=[["a dog"]], objects=boxes, trainer_state=None) == [-1]
    assert type(function).__name__ == "chair_s"


def test_verls_own_loader_takes_it(tmp_path):
    theirs = pytest.importorskip("verl.trainer.ppo.reward", reason="verl is not installed")
    named = {"path": reward_file(tmp_path, "VerlReward"), "name": "compute_score"}
    function = theirs.get_custom_reward_fn(SimpleNamespace(reward={"custom_reward_function": named}))
    assert function(data_source="", solution_str=TEXTS[0], ground_truth="1", extra_info={})["score"] == EXPECTED[0]


def test_easyr1s_own_loader_takes_it(tmp_path):
    theirs = pytest.importorskip("verl.workers.reward", reason="EasyR1 is not installed")
    config = theirs.RewardConfig(reward_function=f"{reward_file(tmp_path, 'EasyR1Reward')}:compute_score")
    config.post_init()
    function = theirs.AutoRewardManager(config, None).reward_fn
    assert function([{"response": TEXTS[0], "response_length": 9, "ground_truth": "1"}])[0]["overall"] == EXPECTED[0]


def test_swifts_own_loader_takes_it(made, monkeypatch):
    theirs = pytest.importorskip("swift.rlhf_trainers.utils", reason="ms-swift is not installed")
    monkeypatch.setitem(pytest.importorskip("swift.rewards").orms, "capwap", swift_reward(made))
    [function], names = theirs.resolve_reward_funcs(["capwap"], SimpleNamespace())
    assert (function(TEXTS, image_id=[1, 2], objects=[None] * 2), names) == (EXPECTED, ["rouge_l_dangling_endings"])
