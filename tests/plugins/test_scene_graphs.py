import json
import re

import pytest

from benchmarks.agreement.scene_graph_data import tuples_found
from benchmarks.coco_captions import coco_captions
from capwap_eval import correlate, score
from capwap_eval.toolkit import tokenize
from capwap_plugins.scene_graphs import spice
from capwap_plugins.scene_graphs.scoring import LONGEST_SENTENCE, sentences_of
from support import LONG_MARKDOWN, real_data, run, values

both = pytest.mark.parametrize("metric", ["spice", "spice_fast"])


def tuples_of(caption):
    return {
        tuple(each["tuple"])
        for each in score([caption], references=[["a dog"]], metrics="spice_fast").evidence("spice_fast")
    }


@pytest.mark.slow
def test_spice_gives_what_the_stock_program_prints(tmp_path):
    images = [[" ".join(tokenize(text)) for text in texts] for texts in list(coco_captions("val").values())[:25]]
    (tmp_path / "in.json").write_text(
        json.dumps([{"image_id": 0, "test": each[0], "refs": each[1:]} for each in images])
    )
    # Without -out and -cache, the stock program runs on any Java.
    printed = run(*spice.java_with_spice(), "edu.anu.spice.SpiceScorer", tmp_path / "in.json", "-subset").stdout
    expected = dict(re.findall(r"(\w+) tuples\s+f-score:\s+(\S+)", printed))
    metrics = {name: f"spice:part={part}" for part, name in spice.JAVA_PARTS.items()}
    report = score([each[0] for each in images], references=[each[1:] for each in images], metrics=metrics)
    assert {name: f"{value:.3f}" for name, value in report.items()} == expected
    assert report["All"] > 0.1


@pytest.mark.slow
@both
def test_each_part_scores_its_own_tuples(metric):
    captions, references = ["two small white dogs sit on a couch"], ["two large white dogs sit on a sofa"]
    parts = {
        part: values(f"{metric}:part={part}", captions, references)[0]
        for part in ("object", "relation", "colour", "color", "count", "size", "attribute")
    }
    assert 0 < parts.pop("attribute") < 1
    assert parts == {"object": 1, "relation": 1, "colour": 1, "color": 1, "count": 1, "size": 0}


@pytest.mark.slow
@both
def test_a_part_leaves_out_images_whose_references_lack_it(metric):
    assert (
        score(
            ["a red bus", "a red bus"], references=[["a red bus"], ["a bus"]], metrics={"it": f"{metric}:part=colour"}
        )["it"]
        == 1
    )


@pytest.mark.slow
@both
def test_the_evidence_says_which_tuples_matched(metric):
    evidence = score(["a red bus"], references=[["a blue bus"]], metrics=metric).evidence(metric)
    assert {tuple(each["tuple"]): each["matched"] for each in evidence} == {("bus",): True, ("bus", "red"): False}


@pytest.mark.slow
@both
def test_the_last_sentence_of_long_markdown_counts(metric):
    assert values(f"{metric}:part=object", [LONG_MARKDOWN], ["an umbrella"], extract="none")[0] > 0


def test_a_long_text_is_cut_into_sentences_and_loses_no_token():
    assert sentences_of("A dog. A cat.", tokenize) == [["a", "dog", "a", "cat"]]
    text = "A dog runs. " + "word " * 130
    assert list(map(len, sentences_of(text, tokenize))) == [3, LONGEST_SENTENCE, LONGEST_SENTENCE, 10]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("caption", "expected"),
    [
        ("A young man riding a horse.", {("man", "young"), ("man", "ride", "horse"), ("*", "ride")}),
        ("2 dogs are in front of a house", {("dog", "two"), ("dog", "in front of", "house")}),
        ("a herd of sheep grazing in a field", {("sheep", "herd"), ("sheep", "graze in", "field")}),
        ("a man and a woman hold a kite", {("man", "hold", "kite"), ("woman", "hold", "kite")}),
        ("the girl's hat is red", {("girl", "have", "hat"), ("hat", "red")}),
        ("a cart is pulled by a horse", {("horse", "pull", "cart")}),
        ("two teddy bears next to a hot dog", {("teddy bear", "next to", "hot dog")}),
        ("a kid in a highchair eating food", {("kid", "eat", "food")}),
    ],
)
def test_spice_fast_finds_the_tuples(caption, expected):
    assert tuples_of(caption) >= expected


@pytest.mark.slow
def test_spice_fast_matches_synonyms_but_not_rare_senses():
    assert values("spice_fast", ["a couch", "a hot dog"], ["a sofa"]) == [1, 0]
    assert values("spice_fast", ["a hot dog"], ["a dog"]) == [0]


@pytest.mark.slow
def test_spice_fast_pays_nothing_for_saying_a_thing_twice():
    once, twice = values("spice_fast", ["a couch and a cat", "a couch and a sofa and a cat"], ["a sofa and a lamp"])
    assert once == twice == 0.5


@pytest.mark.slow
def test_spice_fast_agrees_with_people():
    agreement = correlate("flickr8k-expert", data=real_data("human/flickr8k"), metrics="spice_fast")
    assert agreement["spice_fast"]["kendall_c"] >= 0.45


@pytest.mark.slow
def test_spice_fast_finds_most_of_factuals_tuples():
    assert tuples_found("spice_fast", real_data("spice/factual_dev.csv"))["all"]["f"] > 0.7
