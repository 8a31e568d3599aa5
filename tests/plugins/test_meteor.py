import random

import pytest
from pycocoevalcap.meteor.meteor import Meteor

from benchmarks.coco_captions import coco_captions, java_tokenized
from capwap_eval import CapwapWarning, InputError, reward, score

pytestmark = pytest.mark.slow


def test_scores_equal_the_programs_own_for_each_caption_and_pooled():
    images = java_tokenized(dict(random.Random(0).sample(sorted(coco_captions("val").items()), 200)))
    gts = {key: texts[1:] for key, texts in images.items()}
    res = {key: texts[:1] for key, texts in images.items()}
    special = {"whole": "a dog runs", "reordered": "runs a dog", "miss": "zebra", "one word": "dog", "function": "a"}
    gts |= {name: ["a dog runs"] for name in special}
    res |= {name: [caption] for name, caption in special.items()}
    total, each = Meteor().compute_score(gts, res)
    report = score(res, references=gts, metrics={"it": "meteor:tokenizer=none"})
    assert report["it"] == pytest.approx(total, abs=1e-9)
    assert [row["it"] for row in report.per_caption] == pytest.approx(each, abs=1e-9)


def test_a_reference_that_would_exhaust_the_program_is_refused_by_name():
    with pytest.raises(InputError, match="Image 7 has a reference of 1,501 words"):
        score({7: "a dog"}, references={7: ["dog " * 1501]}, metrics="meteor")


def test_words_past_the_limit_match_nothing_and_end_no_run():
    made = reward("meteor", references={7: ["a dog runs"]})
    within = made(["a dog runs " + "zebra " * 1497], [7])[0]
    captions = ["a dog runs " + "zebra " * count for count in (1498, 10_000)]
    with pytest.warns(CapwapWarning, match="first 1,500 words") as caught:
        just_over, far_over = (made([each], [7])[0] for each in captions)
        assert made(["-".join(["a"] * 140).join("  ") * 300], [7])[0] < within  # few tokens, which the program splits
    assert len(caught) == 1
    # Three words are matched in one chunk. One of them is a function word, which weighs a third of the others.
    precision = 1.75 / (1.75 + 0.75 * 10_000)
    assert far_over == pytest.approx((1 - 0.6 / 3**0.2) / (0.15 / precision + 0.85))
    assert within > just_over > 0.999 * within
    with pytest.warns(CapwapWarning, match="first 1,500 words"):
        report = score({7: captions[1]}, references={7: ["a dog runs"]}, metrics="meteor")
    assert (report["meteor"], report.evidence("meteor")[0]["words_not_aligned"]) == (pytest.approx(far_over), 8503)
