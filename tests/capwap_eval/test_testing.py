import random
import threading

import pytest

from capwap_eval import Metric, PluginError
from capwap_eval.testing import check_metric
from support import RootMeanSquare, Vocabulary


class Length(Metric):
    name = "characters"

    def measure(self, examples):
        return [len(example.caption) for example in examples]


class Unbounded(Length):
    bounds = (0, 1)


class Random(Length):
    def measure(self, examples):
        return [random.random() for _ in examples]


class Normalised(Length):
    def measure(self, examples):
        lengths = super().measure(examples)
        return [length / (max(lengths) + 1) for length in lengths]


class SilenceWins(Length):
    def measure(self, examples):
        return [-length for length in super().measure(examples)]


class HoldsALock(Length):
    bounds = (0, float("inf"))

    def __init__(self):
        self.lock = threading.Lock()


@pytest.mark.parametrize(
    ("faulty", "message"),
    [
        (Unbounded, "outside its bounds"),
        (Random, "another order"),
        (Normalised, "alone than in a batch"),
        (SilenceWins, "beats a real one"),
        (HoldsALock, "does not pickle"),
    ],
)
def test_each_breach_of_the_contract_is_caught(faulty, message):
    with pytest.raises(PluginError, match=message):
        check_metric(faulty)


def test_sound_metrics_pass_and_get_every_input():
    seen = set()

    def everything(caption, qa_pairs, references, objects, image, train_captions, topic):
        seen.add((topic, image.mode))
        return 1

    check_metric([RootMeanSquare, Vocabulary, everything], fields={"topic": "pets"})
    assert seen == {("pets", "RGB")}
