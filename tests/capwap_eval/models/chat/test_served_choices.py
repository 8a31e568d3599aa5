import math

import pytest

from capwap_eval._models.chat.answers import FromText
from capwap_eval._models.chat.served_choices import probabilities
from capwap_eval._models.chat.served_messages import Token

YES_NO = ["yes", "no"]


def tokens(*steps):
    """Each step is a token, or the probabilities of candidates of which the first was written."""
    found = []
    for step in steps:
        chances = step if isinstance(step, dict) else {step: 0.9, "?": 0.1}
        top = [{"token": token, "logprob": math.log(chance)} for token, chance in chances.items()]
        found.append(Token(**top[0], top_logprobs=top))
    return found


@pytest.mark.parametrize(
    ("replies", "chosen", "texts"),
    [
        (YES_NO, "yes", ["yes", "YES!", "**Yes** indeed", '"Yes"', "Yes, no doubt.", "Answer: Yes", "Yes it is"]),
        (YES_NO, "no", ["No.", "The answer is no.", "<think>Yes.</think>\nNo", "Yes?</think>No", "No\nBecause"]),
        (YES_NO, None, ["", "Not sure", "No idea", "Yes or no?", "yes/no", "Yesterday", "I cannot say yes.", "No-one"]),
        (YES_NO, None, ["<think>Yes.", "<think>Yes.</think>"]),
        ([*"ABI"], "B", ["B", "(B) a dog", "b. A dog", "B) a dog", "**Answer:** B"]),
        ([*"ABI"], None, ["A dog", "I'm sorry", "I cannot"]),
        (["1", "10"], "10", ["10", "10."]),
        (["1", "10"], None, ["1.5", "100"]),
        (["red", "red sofa"], "red sofa", ["Red sofa."]),
    ],
)
def test_a_written_reply(replies, chosen, texts):
    assert {text: probabilities(text, [], replies) for text in texts} == {
        text: [reply == chosen for reply in replies] for text in texts
    }


@pytest.mark.parametrize(
    ("steps", "yes"),
    [
        ([{"Yes": 0.5, " yes": 0.1, "▁No": 0.2, "None": 0.2}, "."], 0.75),
        (["**", "Answer", ":**", {" No": 0.8, " Yes": 0.2}], 0.2),
        (["<think>", {"No": 0.9, "Yes": 0.1}, "</", "think>", "\n", {"Yes": 0.6, "No": 0.4}], 0.6),
        ([{"The": 0.4, "Yes": 0.3, "No": 0.3}, " dog"], 0.5),
        ([{"Yes": 0.9, "Sure": 0.1}], 1),
    ],
)
def test_log_probabilities_are_read_where_the_answer_stands(steps, yes):
    found = probabilities("".join(each.token for each in tokens(*steps)), tokens(*steps), YES_NO)
    assert found == pytest.approx([yes, 1 - yes])
    assert not isinstance(found, FromText)


@pytest.mark.parametrize(
    ("text", "steps", "replies", "expected"),
    [
        ("I cannot", [{"I": 0.9, "No": 0.1}], YES_NO, [0, 0]),
        ("", [{"Yes": 0.9, "No": 0.1}], YES_NO, [0, 0]),  # the tokens are of hidden reasoning
        ("Yes", [{"Yes": 0.9}], YES_NO, [1, 0]),
        ("Yes", [{"Yes": math.nan, "No": 0.1}], YES_NO, [1, 0]),
        ("10", [{"1": 0.9, "2": 0.1}, "0"], ["1", "2", "10"], [0, 0, 1]),
    ],
)
def test_log_probabilities_that_do_not_tell_are_not_used(text, steps, replies, expected):
    found = probabilities(text, tokens(*steps), replies)
    assert found == expected
    assert isinstance(found, FromText)
