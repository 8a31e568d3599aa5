import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from capwap_eval._models.reader.extractive import BATCH_TOKENS, run_side_by_side
from capwap_eval._models.reader.windows import MAX_ANSWER_TOKENS, Windower, best_answer
from tiny_models import VOCABULARY, save_tiny_model

SIZE = 64


@pytest.fixture(scope="module")
def windower(tmp_path_factory):
    return Windower((save_tiny_model(tmp_path_factory.mktemp("model")) / "tokenizer.json").read_text(), SIZE)


def answer_for(windower, caption, starts, ends):
    (window,) = windower.windows([("What?", caption)])
    logits = np.zeros((len(window.caption) + 1, 2), np.float32)
    logits[0] = 1, 2
    for column, peaks in enumerate((starts, ends)):
        logits[[token + 1 for token in peaks], column] = list(peaks.values())
    return best_answer(window, logits, caption)


@given(st.integers(1, 100), st.integers(1, 300))
def test_every_possible_answer_lies_whole_in_some_window(windower, question_words, caption_words):
    windows = windower.windows([("what " * question_words, "dog " * caption_words)])
    assert max(len(window.ids) for window in windows) <= SIZE
    held = [(window.spans[0][0] // 4, window.spans[-1][0] // 4) for window in windows]
    for first in range(caption_words):
        last = min(first + MAX_ANSWER_TOKENS, caption_words) - 1
        assert any(low <= first and last <= high for low, high in held)


def test_an_answer_is_widened_to_whole_words_and_scored_against_the_first_token(windower):
    answer = answer_for(windower, "A Kitten sits.", starts={2: 5}, ends={3: 4})
    assert (answer.text, answer.log_odds) == ("Kitten", 5 + 4 - 1 - 2)


def test_an_answer_has_at_most_ten_tokens_and_does_not_end_before_it_starts(windower):
    caption = "a b c d e f g h i j k l m"
    assert answer_for(windower, caption, starts={1: 9}, ends={0: 5, 10: 1, 11: 5}).text == "b c d e f g h i j k"


def test_a_special_token_in_a_caption_is_text(windower):
    (window,) = windower.windows([("What?", "a [SEP] dog")])
    assert window.ids.count(VOCABULARY.index("[SEP]")) == 2


@given(st.lists(st.integers(1, 40), max_size=60))
def test_each_window_gets_its_own_logits_from_batches_within_the_budget(windower, lengths):
    def ids_as_logits(ids, type_ids, wanted):
        assert ids.size <= BATCH_TOKENS
        return ids.flatten()[wanted]

    windows = windower.windows([("What?", f"{'abcdefg'[n % 7]} " * length) for n, length in enumerate(lengths)])
    found = list(run_side_by_side(ids_as_logits, windows))
    assert sorted(window.pair for window, _ in found) == list(range(len(lengths)))
    for window, logits in found:
        assert logits.tolist() == [window.ids[position] for position in (0, *window.caption)]
