import json

import numpy as np
import pytest

from benchmarks.coco_captions import coco_captions, java_tokenized
from capwap_eval import CapwapWarning, InputError, correlate
from capwap_eval._agreement.named_sets import NAMED_SETS
from support import real_data, write_lines


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "folder", "rows", "published", "tolerance"),
    [
        ("flickr8k-expert", "flickr8k", 16_992, {"bleu_4": 30.776, "rouge_l": 32.314, "cider": 43.891}, 0.1),
        ("flickr8k-cf", "flickr8k", 47_830, {"bleu_4": 16.863, "rouge_l": 19.903, "cider": 24.619}, 0.1),
        ("composite", "composite", 11_976, {"bleu_4": 30.6, "rouge_l": 32.4, "cider": 37.7}, 0.3),
        ("pascal-50s", "pascal50s", 4000, {"rouge_l": 78.1, "cider": 79.6}, 0.5),
    ],
)
def test_the_published_figures_of_hessel_et_al(name, folder, rows, published, tolerance):
    found = correlate(name, data=real_data(f"human/{folder}"), metrics=list(published))
    assert {key: 100 * found[key][found.protocol["statistic"]] for key in found} == pytest.approx(
        published, abs=tolerance
    )
    assert found.counts["cider"]["rows"] == rows


def made_up_pascal(folder):
    """Made-up preferences between two of COCO's captions of an image."""
    pairs = [
        {"image": f"VOC/{key}.jpg", "captions": texts[:2], "label": key % 2, "references": texts[2:]}
        for key, texts in list(coco_captions("val").items())[:200]
    ]
    (folder / "pascal_50s.json").write_text(json.dumps({"HC": pairs}))
    return folder


@pytest.mark.slow
@pytest.mark.parametrize("is_real", [False, True])
def test_bleu_on_pascal_is_what_pycocoevalcap_gives_on_the_same_file(tmp_path, is_real):
    """On the real file it is two points above the published figure, which docs/results/agreement.md explains."""
    from pycocoevalcap.bleu.bleu import Bleu

    folder = real_data("human/pascal50s") if is_real else made_up_pascal(tmp_path)
    items = NAMED_SETS["pascal-50s"].load("pascal-50s", folder, "standard").items
    references = java_tokenized({row: each.references for row, each in enumerate(items)})
    captions = java_tokenized({row: [each.caption.text] for row, each in enumerate(items)})
    scores = np.array(Bleu(4).compute_score(references, captions, verbose=0)[1][3])
    leads = (scores[::2] - scores[1::2]) * [1 if each.ratings["preference"][0] else -1 for each in items[::2]]
    found = correlate("pascal-50s", data=folder, metrics="bleu_4")["bleu_4"]["accuracy"]
    assert found == pytest.approx(np.mean((leads > 0) + (leads == 0) / 2), abs=0.002)


def test_thumb_has_three_ratings_and_takes_questions_and_objects(tmp_path):
    # Made-up ratings: precision falls where a caption invents a cat, and recall rises with its length.
    systems = {"Up-Down": ("a dog", 5, 1), "VinVL-base": ("a dog and a cat", 2, 3), "Human": ("a dog runs home", 5, 2)}
    judgements = [
        {"SYS": name, "image": f"COCO_val2014_{image:012}.jpg", "hyp": text, "P": p, "R": r, "human_score": (p + r) / 2}
        for image in (1, 2, 3)
        for name, (text, p, r) in systems.items()
    ]
    write_lines(tmp_path / "mscoco_THumB-1.0.jsonl", judgements)
    write_lines(tmp_path / "mscoco_references.json", [{"seg_id": str(n), "refs": ["a puppy"]} for n in (1, 2, 3)])
    inputs = {"qa_pairs": {n: [("What else?", "cat")] for n in (1, 2)}, "objects": {n: ["dog"] for n in (1, 2, 3)}}
    with pytest.warns(CapwapWarning):
        found = correlate("thumb", data=tmp_path, metrics=["answer_present", "chair_i"], **inputs)
    assert [(found.counts[key]["images"], found.counts[key]["rows"]) for key in found] == [(2, 4), (3, 6)]
    precision, recall = found.other_ratings.values()
    assert (precision["chair_i"]["pearson"], recall["chair_i"]["pearson"]) == pytest.approx((1, -1))
    assert correlate("thumb", data=tmp_path, metrics="length", protocol="with-human").counts["length"]["rows"] == 9


def references_seen(name, folder, **choices):
    seen = {}

    def spy(caption, references):
        seen[caption] = references
        return len(caption)

    return correlate(name, data=folder, metrics=spy, **choices), seen


@pytest.fixture
def flickr8k(tmp_path):
    captions = {"a_1.jpg#0": "A dog .", "a_1.jpg#1": "A pup .", "b_2.jpg#0": "A big cat .", "b_2.jpg#1": "A kitten ."}
    (tmp_path / "Flickr8k.token.txt").write_text("".join(f"{name}\t{text}\r\n" for name, text in captions.items()))
    pairs = ["a_1.jpg\ta_1.jpg#0\t1\t3\t0", "a_1.jpg\tb_2.jpg#0\t0\t1\t2", "b_2.jpg\ta_1.jpg#1\t0\t2\t2"]
    for name in ("Expert", "CrowdFlower"):
        (tmp_path / f"{name}Annotations.txt").write_text("\n".join(pairs) + "\n\n")
    return tmp_path


def test_expert_drops_a_rated_reference_and_crowdflower_leaves_it_out_of_the_references(flickr8k):
    expert, seen = references_seen("flickr8k-expert", flickr8k)
    assert [each["ratings"] for each in expert.per_caption] == [[0, 1, 2], [0, 2, 2]]
    assert seen["A big cat ."] == ["A dog .", "A pup ."]
    crowd, seen = references_seen("flickr8k-cf", flickr8k)
    assert [each["ratings"] for each in crowd.per_caption] == [[1], [0], [0]]
    assert seen["A dog ."] == seen["A big cat ."] == ["A pup ."]


@pytest.mark.parametrize(
    "line", ["a_1.jpg\tb_2.jpg#7\t1\t1\t1", "a_1.jpg\tb_2.jpg#0\t1", "a_1.jpg\tb_2.jpg#0\t1\tx\t1"]
)
def test_a_damaged_line_is_named(flickr8k, line):
    (flickr8k / "ExpertAnnotations.txt").write_text(f"\n{line}\n")
    with pytest.raises(InputError, match=r"ExpertAnnotations.txt, line 2: "):
        correlate("flickr8k-expert", data=flickr8k, metrics="length")


def test_composite_under_both_protocols(tmp_path):
    texts = ["a dogs ball.", "a cat", "word " * 21, "a fourth"]
    candidates = [{"caption": text, "correctness": rank, "thoroughness": -rank} for rank, text in enumerate(texts)]
    record = {"source": "coco", "image": "1.jpg", "references": ["A dog 's ball", "A toy"], "candidates": candidates}
    write_lines(tmp_path / "composite.jsonl", [record])
    usual, seen = references_seen("composite", tmp_path)
    assert list(seen.values()) == [["A toy"]] * 3
    assert usual["spy"]["pearson"] == -usual.other_ratings["thoroughness"]["spy"]["pearson"]
    short, seen = references_seen("composite", tmp_path, protocol="rairl", rating="thoroughness")
    assert (list(seen), [each["ratings"] for each in short.per_caption]) == (texts[:2], [[0], [-1]])
    write_lines(tmp_path / "composite.jsonl", [record, record | {"image": "2.jpg", "candidates": ["a dog"]}])
    with pytest.raises(InputError, match=r"line 2 \(image '2.jpg'\): each of the candidates"):
        correlate("composite", data=tmp_path, metrics="length")


def test_pascal_averages_the_kinds_and_counts_a_tie_as_half(tmp_path):
    def pair(first, second, label):
        return {"image": "VOC/1.jpg", "captions": [first, second], "label": label, "references": ["Long!", "other"]}

    document = {"HC": [pair("long", "s", 0)], "MM": [pair("a", "b", 1), pair("aa", "c", 1), pair("d", "ee", 0)]}
    (tmp_path / "pascal_50s.json").write_text(json.dumps(document))
    found, seen = references_seen("pascal-50s", tmp_path)
    shares = [found["spy"][name] for name in ("accuracy_hc", "accuracy_mm", "accuracy")]
    assert shares == pytest.approx([1, 1 / 6, 7 / 12])
    assert seen["long"] == seen["s"] == ["other"]


@pytest.mark.slow
def test_length_has_its_published_agreement_on_the_sets_of_descriptions():
    pairs = correlate("iiw", data=real_data("human/iiw"), group="human_vs_model", metrics="length")
    assert (pairs.counts["length"]["rows"], pairs["length"]["pearson"]) == (100, pytest.approx(0.35, abs=0.015))
    in_characters = {"length": lambda caption: len(caption)}  # as it was published
    blind = correlate("context-matters", data=real_data("human/context_matters"), metrics=in_characters)
    assert (blind.counts["length"]["rows"], blind["length"]["pearson"]) == (68, pytest.approx(0.573, abs=0.002))


def test_iiw_correlates_differences_and_finds_its_questions(tmp_path):
    aspects = "comprehensiveness", "specificity", "hallucination", "tldr", "human_like"
    rows = [("A red dog.", "A dog.", 2), ("A dog.", "A dog!", 0), ("A dog.", "A red dog.", -2)]
    pairs = [
        {"image_id": n, "subset": "all", "a": a, "b": b, "ratings": dict.fromkeys(aspects, lead)}
        for n, (a, b, lead) in enumerate(rows)
    ]
    asked = {"questions": [{"q": "What colour?", "options": ["blue", "red"], "answer": 1}]}
    write_lines(tmp_path / "pairs.jsonl", pairs)
    write_lines(tmp_path / "questions.jsonl", [{"image_id": n, **asked} for n in range(3)])
    found = correlate("iiw", data=tmp_path, metrics="answer_present")
    assert found["answer_present"]["pearson"] == pytest.approx(1)
    assert "accuracy" not in found["answer_present"]
    found.plot(tmp_path / "plot.svg")
