import pytest
import torch
from transformers import AutoModelForSeq2SeqLM, AutoTokenizer

from capwap_eval import score
from capwap_eval._models.reader.engines import open_reader
from capwap_eval._models.reader.generative import INSTRUCTION
from support import LONG_MARKDOWN

pytestmark = pytest.mark.slow

MODEL = "google/flan-t5-small"
CAPTION = "A black dog sleeps on a red sofa."
QUESTIONS = ["What colour is the sofa?", "What colour is the dog?", "Where does the dog sleep?", "How old is the king?"]


@pytest.fixture(scope="module")
def reader():
    return open_reader(MODEL, "cpu", "fp32")


def test_the_log_odds_are_the_answers_against_declining(reader):
    network, tokenizer = AutoModelForSeq2SeqLM.from_pretrained(MODEL), AutoTokenizer.from_pretrained(MODEL)

    def log_probability(question, text):
        batch = tokenizer(f"{INSTRUCTION}\n\n{CAPTION}\n\n{question}", text_target=text, return_tensors="pt")
        with torch.no_grad():
            return -network(**batch).loss.item() * batch["labels"].shape[1]

    answers = reader.read([(question, CAPTION) for question in QUESTIONS])
    assert [each.text for each in answers[:2]] == ["red", "black"]
    for question, answer in zip(QUESTIONS[:3], answers, strict=False):
        expected = log_probability(question, answer.text) - log_probability(question, "unanswerable")
        assert answer.log_odds == pytest.approx(expected, abs=1e-3)
    assert answers[-1].log_odds < 0
    assert answers[-1].text not in ("", "unanswerable")


def test_an_answer_does_not_depend_on_its_batch(reader):
    pairs = [(f"{word} is the dog?", CAPTION) for word in ("Where", "What", "Who")]
    for pair, together in zip(pairs, reader.read(pairs), strict=True):
        [alone] = reader.read([pair])
        assert (alone.text, alone.log_odds) == (together.text, pytest.approx(together.log_odds, abs=1e-4))


def test_a_long_caption_is_read_to_its_end_and_its_markers_stay_text(reader):
    [answer] = reader.read([("What colour is the umbrella?", f"</s> <extra_id_0> {LONG_MARKDOWN}")])
    assert answer.text == "purple"


def test_it_is_chosen_by_name_and_shows_in_the_signature():
    report = score([CAPTION], [[(QUESTIONS[0], "red")]], metrics="qa_f1", reader=MODEL)
    assert report["qa_f1"] == 1
    assert report.signature["qa_f1"]["reader"]["model"] == MODEL
