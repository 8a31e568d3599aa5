import importlib
import json
import math
from types import SimpleNamespace

import numpy as np
import pytest
from pycocotools.coco import COCO

from benchmarks.coco_captions import coco_captions
from capwap_eval import InputError, adapters

pytestmark = pytest.mark.filterwarnings("ignore:cider weighs n-grams by only")
GTS, RES = {"b": ["a dog runs"], "a": ["two red cats on a bed"]}, {"b": ["a dog"], "a": ["two cats on a bed"]}


def original(module, name):
    return getattr(importlib.import_module(f"pycocoevalcap.{module}"), name)()


@pytest.fixture(scope="module")
def images():
    some = dict(list(coco_captions("val").items())[:150])
    return some | {1: ["2 1/2 pies (warm).", "About 2 pies.", "..."], 2: ["", "A dog."]}


def records(images, part):
    return {key: [{"caption": text} for text in texts[part]] for key, texts in images.items()}


def tokenized(images, tokenizer):
    return tokenizer.tokenize(records(images, slice(1, None))), tokenizer.tokenize(records(images, slice(1)))


@pytest.fixture(scope="module")
def original_tokens(images):
    return tokenized(images, original("tokenizer.ptbtokenizer", "PTBTokenizer"))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("module", "name"), [("bleu.bleu", "Bleu"), ("rouge.rouge", "Rouge"), ("cider.cider", "Cider")]
)
def test_a_script_gives_the_same_results_after_a_change_of_import(images, original_tokens, module, name):
    def script(scorer, gts, res):
        return scorer.method(), gts, *scorer.compute_score(gts, res)

    *expected, expected_total, expected_each = script(original(module, name), *original_tokens)
    *found, total, each = script(getattr(adapters, name)(), *tokenized(images, adapters.PTBTokenizer()))
    assert found == expected
    assert total == pytest.approx(expected_total, abs=1e-9)
    assert type(each) is type(expected_each)
    np.testing.assert_allclose(each, expected_each, atol=1e-9)


@pytest.mark.slow
def test_cocoevalcap_fills_what_the_original_fills(images, tmp_path, monkeypatch, capsys):
    images = dict(list(images.items())[:12])
    annotations = [{"image_id": key, "caption": text} for key, texts in images.items() for text in texts[1:]]
    document = {
        "info": {},
        "images": [{"id": key} for key in images],
        "annotations": [each | {"id": number} for number, each in enumerate(annotations)],
    }
    (tmp_path / "truth.json").write_text(json.dumps(document))
    truth = COCO(str(tmp_path / "truth.json"))
    results = truth.loadRes([{"image_id": key, "caption": texts[0]} for key, texts in images.items()])
    host = importlib.import_module("pycocoevalcap.eval")
    # Its own SPICE would download into its folder, and fails on a recent Java.
    monkeypatch.setattr(host, "Spice", adapters.Spice)
    theirs, ours = host.COCOEvalCap(truth, results), adapters.COCOEvalCap(truth, results)
    theirs.evaluate()
    ours.evaluate()
    assert list(ours.eval) == list(theirs.eval)
    assert ours.eval == pytest.approx(theirs.eval, abs=1e-9)
    assert f"CIDEr: {ours.eval['CIDEr']:.3f}" in capsys.readouterr().out
    assert [each["image_id"] for each in ours.evalImgs] == [each["image_id"] for each in theirs.evalImgs]
    for mine, other in zip(ours.evalImgs, theirs.evalImgs, strict=True):
        assert mine | {"SPICE": 0} == pytest.approx(other | {"SPICE": 0}, abs=1e-9)
    # The original pairs SPICE's sorted results with unsorted ids. Here each image gets its own.
    key = next(iter(images))
    gts, res = (adapters.PTBTokenizer().tokenize({key: each.imgToAnns[key]}) for each in (truth, results))
    assert ours.imgToEval[key]["SPICE"]["All"] == adapters.Spice().compute_score(gts, res)[1][0]["All"]


@pytest.mark.slow
def test_spice_gives_each_part_in_the_order_of_the_sorted_ids():
    total, (cats, dog) = adapters.Spice().compute_score(GTS, RES)
    assert cats["All"] == pytest.approx({"f": 8 / 9, "pr": 1, "re": 4 / 5, "tp": 4, "fp": 0, "fn": 1, "numImages": 1})
    assert (cats["Color"]["f"], cats["Cardinality"]["f"]) == (0, 1)
    assert math.isnan(dog["Color"]["f"])
    assert total == pytest.approx((cats["All"]["f"] + dog["All"]["f"]) / 2)


def test_any_metric_is_a_scorer():
    scorer = adapters.Scorer("cider:idf=coco")
    total, each = scorer.compute_score({1: ["A dog runs on grass."]}, {1: ["a dog runs on grass"]})
    assert (scorer.method(), total, each.tolist()) == ("cider:idf=coco", pytest.approx(10), [pytest.approx(10)])
    assert adapters.Rouge().calc_score(["a dog"], ["a dog"]) == 1


@pytest.mark.slow
def test_a_line_break_cannot_shift_meteors_answers():
    assert adapters.Meteor().compute_score(GTS, RES | {"b": ["a\n|||\rdog"]}) == adapters.Meteor().compute_score(
        GTS, RES
    )


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: adapters.Rouge().compute_score(GTS, {"b": ["a dog"]}), "Image 'a' has no caption"),
        (lambda: adapters.Rouge().compute_score(GTS, RES | {"a": "two cats"}), "Image 'a'.*Put it in a list"),
        (lambda: adapters.Rouge().compute_score(GTS, RES | {"a": ["x", "y"]}), "Image 'a' has 2 captions"),
        (lambda: adapters.Rouge().compute_score(GTS, RES | {"a": [None]}), "Image 'a'.*not text"),
        (lambda: adapters.Rouge().compute_score({}, {}), "no image"),
        (lambda: adapters.Cider().compute_score({1: ["a dog"]}, {1: ["a dog"]}), "idf=coco"),
        (lambda: adapters.PTBTokenizer().tokenize(GTS), "Image 'b'.*\"caption\""),
        (lambda: adapters.Scorer("qa_f1").compute_score(GTS, RES), "needs qa_pairs"),
        (lambda: adapters.Scorer("chair"), "one metric"),
        (lambda: adapters.Cider(n=3), "n=4"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(InputError, match=message):
        call()


def small_coco(texts):
    annotations = {key: [{"caption": text} for text in each] for key, each in texts.items()}
    return SimpleNamespace(getImgIds=lambda: list(texts), imgToAnns=annotations)


def test_a_subclass_can_write_its_own_evaluate():
    def without_java(base):
        class Mine(base):
            def evaluate(self):
                tokenizer = adapters.PTBTokenizer(verbose=False)
                gts, res = (tokenizer.tokenize(each.imgToAnns) for each in (self.coco, self.cocoRes))
                total, each = adapters.Rouge().compute_score(gts, res)
                self.setEval(total, "ROUGE_L")
                self.setImgToEvalImgs(each, gts.keys(), "ROUGE_L")
                self.setEvalImgs()

        made = Mine(small_coco(GTS), small_coco(RES))
        made.evaluate()
        return made.eval, made.imgToEval, made.evalImgs

    assert without_java(adapters.COCOEvalCap) == without_java(importlib.import_module("pycocoevalcap.eval").COCOEvalCap)


def test_evaluate_goes_through_the_setters_and_takes_the_originals_scorers():
    class Percent(adapters.COCOEvalCap):
        def setEval(self, score, method):
            super().setEval(round(100 * score), method)

    scorers = [original("bleu.bleu", "Bleu"), original("rouge.rouge", "Rouge")]
    made = Percent(small_coco(RES), small_coco(RES), scorers=scorers)
    made.evaluate()
    assert made.eval == dict.fromkeys(["Bleu_1", "Bleu_2", "Bleu_3", "Bleu_4", "ROUGE_L"], 100)
    assert [each["image_id"] for each in made.evalImgs] == ["b", "a"]


def test_another_beta_is_not_ignored():
    scorer = adapters.Rouge()
    scorer.beta = 1
    with pytest.raises(InputError, match=r"beta=1\.2, not 1"):
        scorer.compute_score(GTS, RES)
