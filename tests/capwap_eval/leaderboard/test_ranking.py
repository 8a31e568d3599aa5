import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from benchmarks.agreement import calibration
from capwap_eval._core.registry import registry
from capwap_eval._leaderboard import document
from capwap_eval._leaderboard.cells import Figure, question_type
from capwap_eval._leaderboard.plots import axis
from capwap_eval._leaderboard.ranking import rank
from capwap_eval._report import statistics
from capwap_eval._report.statistics import ImageTotals, holm, ratio


def figures_of(table):
    keys = list(map(str, range(table.shape[1])))
    totals = [ImageTotals(keys, np.column_stack([row, np.ones(len(row))])) for row in table]
    return {str(name): Figure(each.rows[:, 0].mean(), None, len(keys), each) for name, each in enumerate(totals)}


def test_holms_correction():
    assert holm([0.04, 0.01, 0.03, 0.6, 0.5]) == pytest.approx([0.12, 0.05, 0.12, 1, 1])


@pytest.mark.slow
def test_with_no_true_difference_the_test_rejects_5_in_100_and_the_intervals_cover_95(monkeypatch):
    monkeypatch.setattr(statistics, "PERMUTATIONS", 1000)
    rates = calibration.rates(calibration.leaderboard, 1000, images=200)
    assert 0.03 <= rates["some_pair_differs"] <= 0.07
    assert 0.93 <= rates["score_covered"] <= 0.97
    assert 0.93 <= rates["difference_covered"] <= 0.97


@pytest.mark.slow
def test_many_equal_systems_raise_no_more_false_alarms_than_two(monkeypatch):
    monkeypatch.setattr(statistics, "PERMUTATIONS", 1000)
    assert calibration.rates(calibration.leaderboard, 200, systems=8, images=40)["some_pair_differs"] <= 0.07


@settings(max_examples=25)
@given(st.lists(st.floats(0, 2), min_size=2, max_size=6), st.sampled_from(["higher", "lower"]))
def test_ranks_follow_the_scores_and_split_only_between_systems_that_differ(means, direction):
    figures = figures_of(np.random.default_rng(0).normal(np.array(means)[:, None], 1, (len(means), 40)))
    ranks, tests = rank(figures, direction, ratio)
    assert all(ranks[each.a] == ranks[each.b] for each in tests if not each.significant)
    assert all((each.difference > 0) == (direction == "higher") and ranks[each.a] <= ranks[each.b] for each in tests)
    assert all(place == 1 + sum(other < place for other in ranks.values()) for place in ranks.values())


@pytest.mark.slow
def test_forty_systems_can_still_be_told_apart():
    ranks, _ = rank(figures_of(np.arange(40.0)[:, None] + np.random.default_rng(0).random((40, 30))), "lower", ratio)
    assert list(ranks.values()) == list(range(1, 41))


@pytest.mark.parametrize(
    ("question", "expected"),
    [
        ("What is the color of the bus?", "colour"),
        ("The man is wearing what type of hat?", "what kind"),
        ("What's this?", "what"),
        ("Can you tell me whose it is?", "who"),
        ("How many dogs?", "how many"),
        ("Is the man who sits old or young?", "other"),
        ("Name the show.", "other"),
    ],
)
def test_question_types(question, expected):
    assert question_type(question) == expected


@given(st.floats(-1e15, 1e15), st.floats(0, 1e15), st.integers(1, 4))
def test_an_axis_spans_its_scores_with_a_few_true_labels(low, width, digits):
    ticks = axis(low, low + width, digits)
    slack = (max(ticks) - min(ticks)) * 1e-6
    assert min(ticks) - slack <= low <= low + width <= max(ticks) + slack
    assert 2 <= len(ticks) <= 6
    assert [float(label) for label in ticks.values()] == pytest.approx(list(ticks), rel=1e-5)


def test_an_axis_has_round_numbers():
    assert list(axis(0.9, 35.6, 1).values()) == ["0", "10", "20", "30", "40"]
    assert list(axis(0.1, 0.3, 2).values()) == ["0.10", "0.15", "0.20", "0.25", "0.30"]


def test_agreement_was_measured_with_todays_version_of_each_metric():
    """If this fails, run benchmarks/agreement/human_ratings.py."""
    kinds = [entry.target for entry in registry.entries().values() if isinstance(entry.target, type)]
    measured = {each["settings"]["metric"]: each["settings"]["version"] for each in document._published_agreement()}
    assert measured.items() <= {kind.name: kind.version for kind in kinds}.items()
    assert {"qa_f1", "spice", "chair_i"} <= measured.keys()
