import itertools

import numpy as np
import pytest

from capwap_eval import score
from capwap_eval._report import statistics
from capwap_eval._report.statistics import bootstrap_interval, paired_interval, paired_p_value, paired_p_values, ratio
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


def test_a_large_familys_small_p_values_are_close_to_counted_ones_and_not_below_them():
    random = np.random.default_rng(0)
    systems = [as_rows(random.exponential(size=60) + shift) for shift in np.linspace(0, 1, 22)]
    pairs = list(itertools.combinations(range(22), 2))
    found = np.array(paired_p_values(systems, pairs, ratio))
    gaps = np.array([systems[a][:, 0] - systems[b][:, 0] for a, b in pairs])
    signs = random.choice([-1.0, 1.0], (100_000, 60))
    counted = np.array([(abs(signs @ each) >= abs(each.sum())).mean() for each in gaps])
    is_rare = (counted > 1e-4) & (counted < 2e-3)
    assert is_rare.sum() > 10
    assert np.all((found / counted.clip(1e-9))[is_rare] > 0.7)
    assert np.median(found[is_rare] / counted[is_rare]) < 3
    assert abs(found - counted).max() < 0.04
    assert found.min() < 0.05 / len(pairs)


def test_a_large_family_of_few_images_claims_no_more_than_their_swaps_allow():
    systems = [as_rows(np.full(12, float(each))) for each in range(22)]
    assert min(paired_p_values(systems, list(itertools.combinations(range(22), 2)), ratio)) >= 2 / 2**12
