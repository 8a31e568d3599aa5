import random

import pytest
from pycocoevalcap.meteor.meteor import Meteor

from benchmarks.coco_captions import coco_captions, java_tokenized
from capwap_eval import InputError, score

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


def test_a_text_that_would_exhaust_the_program_is_refused_by_name():
    with pytest.raises(InputError, match="Image 7 has a text of 1,501 words"):
        score({7: "dog " * 1501}, references={7: ["a dog"]}, metrics="meteor")
