import itertools

import numpy as np
import pytest

from capwap_eval import score
from capwap_eval._report import statistics
from capwap_eval._report.statistics import bootstrap_interval, paired_interval, paired_p_value, ratio
from support import RootMeanSquare


def as_rows(values):
    return np.column_stack([values, np.ones(len(values))])


def test_the_interval_of_a_mean_matches_the_normal_approximation():
    values = np.random.default_rng(0).normal(5, 2, 2000)
    low, high = bootstrap_interval(as_rows(values), ratio)
    error = values.std() / np.sqrt(len(values))
    assert (low, high) == pytest.approx((values.mean() - 1.96 * error, values.mean() + 1.96 * error), abs=error / 4)


@pytest.mark.slow
def test_intervals_cover_the_truth_95_times_in_100_when_an_images_questions_agree():
    random, covered = np.random.default_rng(1), 0
    for _ in range(400):
        questions = random.integers(1, 9, 150)
        right = questions * (random.random(150) < 0.3)
        low, high = bootstrap_interval(np.column_stack([right, questions]).astype(float), ratio)
        covered += low <= 0.3 <= high
    assert 0.92 <= covered / 400 <= 0.98


def test_repeating_an_images_questions_does_not_narrow_its_interval():
    captions = ["red", "blue"] * 20

    def interval(copies):
        return score(captions, [[("What?", "red")] * copies] * 40, metrics="answer_present").intervals

    assert interval(10) == interval(1)


def test_an_interval_does_not_depend_on_the_order_of_the_captions():
    captions = [(image_id, "a" * (image_id**2 % 17 + 1)) for image_id in range(40)]
    first, second = (score(dict(each), metrics=lambda caption: len(caption)) for each in (captions, captions[::-1]))
    assert first.intervals == second.intervals


def test_a_metric_whose_rewards_differ_from_its_values_is_resampled_by_its_values():
    class Shaped(RootMeanSquare):
        def caption_values(self, rows):
            return [7.0] * len(rows)

    captions = ["a " * size for size in range(1, 30)]
    assert score(captions, metrics=Shaped).intervals == score(captions, metrics=RootMeanSquare).intervals


def test_pairing_removes_what_the_images_have_in_common():
    values = np.random.default_rng(2).normal(0, 10, 100)
    assert paired_interval(as_rows(values + 0.5), as_rows(values), ratio) == pytest.approx((0.5, 0.5))


def test_the_p_value_matches_the_exact_permutation_test():
    a, b = np.array([3.0, 1, 4, 1, 5, 9, 2, 6]), np.array([2.0, 2, 1, 1, 3, 5, 3, 2])
    sums = [abs(np.dot(signs, a - b)) for signs in itertools.product((1, -1), repeat=8)]
    exact = np.mean(np.array(sums) >= abs((a - b).sum()))
    assert paired_p_value(as_rows(a), as_rows(b), ratio) == pytest.approx(exact, abs=0.015)
    assert paired_p_value(as_rows(a), as_rows(a), ratio) == 1


def test_equal_systems_are_called_different_5_times_in_100(monkeypatch):
    monkeypatch.setattr(statistics, "PERMUTATIONS", 1000)
    systems = np.random.default_rng(3).random((600, 2, 50))
    alarms = [paired_p_value(as_rows(a), as_rows(b), ratio) < 0.05 for a, b in systems]
    assert 0.025 <= np.mean(alarms) <= 0.075
