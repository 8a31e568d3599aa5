import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from capwap_eval import CapwapWarning, InputError, PluginError, score
from capwap_eval._inputs.extraction import without_markdown, without_scaffolding
from support import REFERENCES, examples_of, real_data

DOG = "A dog runs on grass."
OUTPUTS = [
    "<think>A cat? No.</think> {}",
    "A cat? No.\n</think>\n\n{}",
    "<THINKING>a <think>cat</thinking>{}<think>Or a cat that",
    "[THINK]A cat?[/THINK]{}",
    "<reasoning>A cat?</reasoning><answer>{}</answer>",
    "<|channel|>analysis<|message|>A cat?<|end|><|start|>assistant<|channel|>final<|message|>{}<|return|>",
    "{}<|im_end|>",
    "</s><s>{}</s><pad><pad>",
    "<start> {} <end> <pad>",
    "<start> {} <end> cat cat",
    "<|endoftext|>{}<|endoftext|>Human: a cat",
    "[CLS] {} [SEP] [PAD]",
    "startseq {} endseq",
    "{}<end_of_turn>\n<eos>",
    "{}<\uff5cend\u2581of\u2581sentence\uff5c>",
    "<|im_start|>user\n<|image_pad|>A cat?<|im_end|>\n<|im_start|>assistant\n{}<|im_end|>\n<|im_start|>user\nA cat?",
    "<|start_header_id|>assistant<|end_header_id|>\n\n{}<|eot_id|>",
    "[INST] <image>\nIs it a cat? [/INST] {}",
    "USER: <image>\nIs it a cat? ASSISTANT: {}",
    "system\nBe brief.\nuser\nIs it a cat?\nassistant\n{}",
]


def cut(output, extract):
    return examples_of([output], extract=extract)[0].caption


@pytest.mark.parametrize("form", OUTPUTS)
def test_only_the_caption_is_scored(form):
    captions = {1: form.format(DOG), 2: "a cat sleeps in bed"}
    with pytest.warns(CapwapWarning, match="dropped from 1 caption .* image 1"):
        report = score(captions, references=REFERENCES, metrics=["bleu_1", "chair_s"], strict=True)
    assert (round(report["bleu_1"], 6), report["chair_s"]) == (1, 0)
    assert report.per_caption[0]["caption"] == captions[1]


@pytest.mark.parametrize(
    "text", ["a <unk> on [UNK] grass", "a sign says <stop>, 1 < 2 > 0", "An assistant: she helps.", "I <3 sequoias"]
)
def test_words_stay(text):
    assert cut(text, "auto") == cut(text, None) == text


def test_reasoning_may_be_longer_than_any_caption_and_may_be_all_there_is():
    with pytest.warns(CapwapWarning, match="dropped"):
        assert cut(f"<think>{'hmm ' * 50_000}</think>{DOG}", "auto") == DOG
    with pytest.warns(CapwapWarning, match="dropped"), pytest.warns(CapwapWarning, match="1 empty caption"):
        assert cut("<think>A dog, or a cat, or", "auto") == ""


def test_references_lose_their_markers_too():
    with pytest.warns(CapwapWarning, match="template tokens dropped from 1 reference"):
        assert examples_of([DOG], references=[["<start> a dog <end>"]])[0].references == ("a dog",)


def test_the_other_rules():
    output = "<think>hm</think> Caption: a cat. Caption: a **dog**."
    with pytest.warns(CapwapWarning, match="extract keeps reasoning or chat-template tokens"):
        assert cut(output, "none") == cut(output, "(.*)") == cut(output, "(x)|(.+)") == output
    assert cut(output, r"Caption: ([^.]*)") == cut(output, re.compile(r"a \*.*\*")) == "a **dog**"
    assert cut(output, lambda text: text.split()[-1]) == "**dog**."
    for wrong in ("(", "", "Plain", 3, re.compile(b"a")):
        with pytest.raises(InputError, match="extract is"):
            cut(output, wrong)
    with pytest.raises(PluginError, match="extract failed"):
        cut(output, lambda text: 1 / 0)


def test_plain_keeps_the_words_of_markdown():
    text = "# Scene\n\n1. **Dog**: _black_, 2 * 3 m\n   - on [grass](http://x.y)\n\n---\n"
    text += "> `snake_case` & <b>\n\n|a|b|\n|-|-|\n|c|d|"
    assert cut(text, "plain") == "Scene Dog: black, 2 * 3 m on grass snake_case & <b> a b c d"


def test_real_markdown_leaves_no_marks():
    examples = examples_of(real_data("layouts/captionqa_qwen25vl_3b.json"), extract="plain")
    assert not any("**" in each.caption or "##" in each.caption for each in examples)


PIECES = st.sampled_from(
    [*"<>|/[]*#_`\n -", "think", "</think>", "<think>", "<|", "|>", "s", "USER:", "assistant", "dog"]
)


@given(st.lists(PIECES).map("".join))
def test_cutting_never_fails_and_invents_no_word(text):
    assert without_scaffolding(text).count("dog") <= text.count("dog")
    assert without_markdown(text).count("dog") <= text.count("dog")
