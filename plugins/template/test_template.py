from capwap_eval import score
from capwap_eval.testing import check_metric


def test_the_metrics_follow_the_contract():
    check_metric("template")


def test_unseen_words_pools_over_words():
    report = score(["a red sofa", "dog"], references=[["a sofa"], ["a dog"]], metrics="unseen_words")
    assert report["unseen_words"] == 1 / 4
    assert [each["caption"][each["start"] : each["end"]] for each in report.evidence("unseen_words")] == ["red"]
