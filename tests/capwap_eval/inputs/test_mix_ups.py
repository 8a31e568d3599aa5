"""Ordinary inputs that could be misread get the right number, a warning or an error."""

import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from capwap_eval import CapwapWarning, InputError, reward, score
from capwap_eval._inputs.printed import printed_list
from capwap_eval.toolkit import load_annotations, load_captions
from support import REFERENCES, examples_of, real_data, write_lines

GOLD = ["a dog runs on grass", "a cat sleeps in bed", "a bus stops at night"]
GUESSES = ["a dog sits", "two cats in bed", "a red bus"]
BY_ID = {number: [text] for number, text in enumerate(GOLD)}


def rouge(captions, **inputs):
    return score(captions, metrics="rouge_l", **{"references": BY_ID, **inputs})["rouge_l"]


def table(**columns):
    return pd.DataFrame({"image_id": range(3), **columns})


RIGHT = rouge(table(caption=GUESSES))


@pytest.mark.parametrize("other", ["prediction", "output", "blip2_caption", "model_response"])
def test_two_columns_that_could_be_the_caption_are_both_named(other):
    both = table(caption=GOLD, **{other: GUESSES})
    with pytest.warns(CapwapWarning) as caught:
        assert rouge(both) == 1
    assert f"'caption' and {other!r}, and each could be the caption. The column 'caption' is read" in str(
        caught[0].message
    )
    assert "most captions equal one of their own references" in str(caught[1].message)
    with pytest.raises(InputError, match=r"--columns caption=NAME.*turn strict off"):
        rouge(both, strict=True)
    assert rouge(both, columns={"caption": other}, strict=True) == RIGHT


@pytest.mark.parametrize("prediction", ["dog", ""])
def test_a_short_prediction_is_a_rival_too(prediction):
    with pytest.raises(InputError, match="'caption' and 'prediction'"):
        rouge(table(caption=GOLD, prediction=prediction), strict=True)


def test_columns_that_only_look_like_captions_raise_no_doubt():
    assert (
        rouge(
            table(
                caption=GUESSES,
                raw=GUESSES,
                pred_score=0.5,
                generator="blip",
                generated_at="2024-01-01 10:00",
                output_file="a.txt",
                gt_caption=GOLD,
            )
        )
        == RIGHT
    )


def test_a_prompt_is_not_scored_in_silence():
    with pytest.warns(CapwapWarning) as caught:
        rouge(table(text="Describe the picture.", output=GUESSES))
    assert "'text' and 'output'" in str(caught[0].message)
    assert "all 3 captions are 'Describe the picture.'" in str(caught[1].message)


def test_in_one_file_the_caption_is_not_its_own_reference(tmp_path):
    both = table(caption=GUESSES, caption_1=GOLD)
    both.to_csv(path := tmp_path / "all.csv")
    assert rouge(path, references=str(path)) == rouge(both, references=both) == RIGHT
    with pytest.warns(CapwapWarning, match="most captions equal"):
        rouge(path, references=both)


def test_one_placeholder_for_every_reference_is_noticed(tmp_path):
    log = [{"doc_id": n, "target": "none", "filtered_resps": [f"a dog {n}"]} for n in range(12)]
    with pytest.warns(CapwapWarning, match=r"12 of 12 images .* have the reference 'none'"):
        rouge(write_lines(tmp_path / "log.jsonl", log), references=None)


PRINTERS = [repr, json.dumps, lambda x: str(np.array(x)), lambda x: repr(np.array(x, object)), lambda x: repr(tuple(x))]


@given(st.lists(st.text(st.characters(codec="utf-8", exclude_characters="\0")), min_size=1), st.sampled_from(PRINTERS))
def test_any_texts_survive_being_printed(texts, printer):
    assert printed_list(printer(texts)) == texts


@pytest.mark.parametrize("printer", [*PRINTERS, lambda x: repr(list(np.array(x))), lambda x: [repr(x)]])
def test_a_printed_list_is_a_list_in_every_input(printer):
    texts = ["a dog's ball", "two cats"]
    cell = printer(texts)
    inputs = {"references": {1: cell}, "objects": {1: cell}, "qa_pairs": {1: [("What?", cell)]}}
    examples = examples_of({1: cell}, **inputs)
    assert [each.caption for each in examples] == texts
    assert examples[0].references == examples[0].objects == examples[0].qa_pairs[0].answers == tuple(texts)


def test_an_array_of_pandas_is_a_list_too():
    assert printed_list(repr(pd.array(GOLD))) == GOLD


def test_brackets_that_are_text_stay_text_and_a_list_that_was_cut_is_refused():
    for text in ["[1]", "[blurred] a dog [end]", '["STOP"] is on a sign', "(a dog, asleep)"]:
        [example] = examples_of([text], references=[[text]])
        assert (example.caption, *example.references) == (text, text)
    for cut in ["['a dog runs', 'a pup", "['a dog runs' ... 'a cat']"]:
        with pytest.raises(InputError, match="cut short"):
            examples_of(["a"], references=[cut])
    assert len(reward("length")(["['a dog', 'a cat']"])) == 1


@pytest.mark.parametrize(
    ("captions", "references"),
    [
        ([["grass", "on", "runs", "dog", "a"]], [["a dog runs on grass"]]),
        ([["Hund", "rennt", "schnell"]], [["Hund rennt schnell"]]),
        (["a dog runs"], [[["dog", "runs"]]]),
        (["a dog runs"], [["a", "dog", "runs"]]),
        ({1: "['a', 'dog', 'runs']"}, {1: ["a dog runs"]}),
    ],
)
def test_lists_of_tokens_are_to_be_joined(captions, references):
    with pytest.raises(InputError, match=r'" "\.join'):
        rouge(captions, references=references)


def test_labels_and_sentences_without_spaces_are_no_tokens():
    sentences = [f"\u4e00\u53ea\u72d7\u5728\u8349\u5730\u4e0a{end}" for end in "\u8dd1\u8d70\u7761"]
    examples = examples_of(["dog", "x"], references=[["dog", "puppy"], sentences])
    assert [len(each.references) for each in examples] == [2, 3]


@pytest.mark.parametrize("rows", [1, 2])
def test_one_line_gets_what_two_lines_get(tmp_path, rows):
    path = write_lines(tmp_path / "a.jsonl", [{"name": "dog.jpg", "words": "a dog"}] * rows)
    with pytest.raises(InputError, match=r"line 1.*no 'caption' among \['name', 'words'\]"):
        load_captions(path)
    found = examples_of(path, columns={"caption": "words"})
    assert [(each.image_id, each.caption) for each in found] == [("dog.jpg", "a dog")] * rows
    assert len(load_captions(write_lines(tmp_path / "b.jsonl", [{"1": "a dog", "x.jpg": "a cat"}]))) == 2


def test_an_image_may_be_called_as_a_column_is():
    captions = {"output": "a dog", "gold": "a ring"}
    assert len(examples_of(captions, ["references"], references={key: [text] for key, text in captions.items()})) == 2


def test_stray_quotes_swallow_no_rows(tmp_path):
    texts = ['"a dog', "a cat", "a bus", 'a screen of 15"']
    for name, delimiter in {"a.tsv": "\t", "a.csv": ","}.items():
        lines = [f"image_id{delimiter}caption", *(f"{n}{delimiter}{text}" for n, text in enumerate(texts))]
        (tmp_path / name).write_text("\n".join(lines))
    assert [text for _, text in load_captions(tmp_path / "a.tsv")] == texts
    with pytest.warns(CapwapWarning, match="line 2: a quote opens a cell that takes in the lines below"):
        load_captions(tmp_path / "a.csv")


@pytest.mark.parametrize(
    "columns",
    [
        {"choices": ["blue", "red"], "answer": 1},
        {"choices": ["blue", "red"], "answer": "1"},
        {"choices": "[\u2018blue\u2019, \u2018red\u2019]", "answer": "1.0"},
        {"choices": ["red", "blue"], "answer": "A"},
        {"options": ["blue", "red"], "answer": "(b)"},
        {"options": ["A. blue", "B. red"], "answer": "B. red"},
        {"choices": "['blue', 'red']", "answer": "red"},
        {"choices": "blue|red", "answers": ["B"]},
        {"choices": {"A": "blue", "B": "red"}, "answer": "B"},
        {"choices": {"label": ["A", "B"], "text": ["blue", "red"]}, "answer": "B"},
        {"choices": {"1": "red", "2": "blue"}, "answer": "1"},
        {"choices": [{"label": "A", "text": "blue"}, {"label": "B", "text": "red"}, None], "answer": "B"},
        {"a": "blue", "b": "red", "answer": "B"},
        {"option_a": "blue", "option_b": "red", "answer": "B"},
        {"A": "blue", "B": "red", "C": float("nan"), "answer": "B"},
        {"choices": ["blue", "red"], "correct_choice_idx": 1},
        {"choices": ["blue", "green"], "correct_choice_idx": 1, "direct_answers": "['red']"},
    ],
)
def test_a_choice_is_looked_up(columns):
    [[pair]] = load_annotations("qa_pairs", [{"image_id": 1, "question": "Which?", **columns}]).values()
    assert pair.answers == ("red",)


def test_answers_that_fit_no_choice_or_two():
    def gold(choices, answer):
        [[pair]] = load_annotations(
            "qa_pairs", {1: [{"question": "?x", "choices": choices, "answer": answer}]}
        ).values()
        return pair.answers

    assert (gold(["C", "B"], "C"), gold([3, 4], 4)) == (("C",), ("4",))
    assert gold(["one", "two", "three"], ["two", "2"]) == ("two", "2")
    for answer in (2, "C"):
        with pytest.raises(InputError, match="the choices"):
            gold(["yes", "no"], answer)
    with pytest.warns(CapwapWarning, match="none of their question's choices"):
        assert gold(["red", "blue"], "#N/A") == ("#N/A",)
    with pytest.warns(CapwapWarning, match="both a choice and the position of another"):
        assert gold(["1", "2"], 1) == ("2",)
        assert gold(["one", "two", "three"], "2") == ("2",)


def test_vizwiz_leaves_out_what_its_own_evaluation_does():
    canned = "Quality issues are too severe to recognize visual content."
    rows = [("a dog", 0, False), (canned, 0, True), ("spam", 1, False)]
    records = [{"image_id": 1, "caption": text, "is_rejected": a, "is_precanned": b} for text, a, b in rows]
    with pytest.warns(CapwapWarning, match="1 canned caption and 1 rejected caption"):
        assert load_annotations("references", {"annotations": records}) == {1: ("a dog",)}


@pytest.mark.filterwarnings("ignore:.*(all 4,271 captions|in both)")
def test_vizwizs_constant_sentence_earns_nothing():
    path = real_data("vqa_sets/vizwiz/captions_val.json")
    canned = "Quality issues are too severe to recognize visual content."
    captions = {image["file_name"]: canned for image in json.loads(path.read_text())["images"]}
    with pytest.warns(CapwapWarning, match="2,757 canned captions and 503 rejected captions"):
        assert score(captions, references=path, metrics="cider")["cider"] < 0.02


def test_markdown_points_to_plain():
    captions = {1: "### Scene\n**A dog** runs", 2: "a cat"}
    with pytest.warns(CapwapWarning, match='Markdown in 1 caption.*extract="plain"'):
        marked = rouge(captions, references=REFERENCES)
    with pytest.warns(CapwapWarning, match="Markdown in 1 caption"):
        reward("rouge_l", references=REFERENCES)(captions)
    assert rouge(captions, references=REFERENCES, extract="none") == marked
    plain = rouge({1: "Scene A dog runs", 2: "a cat"}, references=REFERENCES)
    assert rouge(captions, references=REFERENCES, extract="plain") == plain > marked
