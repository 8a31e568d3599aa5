import json
import re
from pathlib import Path

import pytest
from PIL import Image

from capwap_eval import score
from capwap_eval._questions.drafting import questions_in, tidied
from capwap_eval.bench._main import main
from capwap_eval.toolkit import load_annotations

THINGS = {"red": "kettle", "blue": "violin", "green": "ladder", "yellow": "anchor", "white": "pillow"}
RGB = {"red": (255, 0, 0), "blue": (0, 0, 255), "green": (0, 128, 0), "yellow": (255, 255, 0), "white": (255,) * 3}
DRAFTS = {
    "happening": "What stands on the shelf?",
    "What color": "What color is the wall?",
    "Where": "1. What stands on this shelf?",
    "small detail": "There is a wall.",
    "How many": "How many legs has a dog?",
    "What kind": "What kind of hinge is hidden?",
}


def colour_of(picture):
    pixel = picture.getpixel((0, 0))
    return min(RGB, key=lambda name: sum(abs(a - b) for a, b in zip(RGB[name], pixel, strict=True)))


def model(request):
    """It writes, answers, judges and reads, and each of its drafts meets another fate."""
    text = request.text
    described = (colour for colour, thing in THINGS.items() if thing in text)
    colour = colour_of(request.picture) if request.picture else next(described, None)
    if "Write one" in text:
        return next(draft for aspect, draft in DRAFTS.items() if aspect in text)
    if "one on each line" in text:
        return "1. What stands on the shelf? 2. What color is the wall?"
    if "Write a question about the following" in text:
        return "What stands on the shelf?"
    if "brief answer" in text:
        answers = {"shelf": f"A {THINGS[colour]}.", "wall": colour, "legs": "4", "hinge": f"{colour}ish"}
        return next((answer for word, answer in answers.items() if word in text), "It is not visible.")
    if "separated by commas" in text:
        return "teapot, bucket, candle"
    if "is the right answer" in text:
        is_right = "hinge" not in text and re.search(f'"({colour}|{THINGS[colour]}|four)"', text)
        return {"Yes": 0.9, "No": 0.1} if is_right else {"Yes": 0.1, "No": 0.9}
    caption, options = text.split("\n\n")[1], re.findall(r"^([A-E])\. (.*)", text, re.MULTILINE)
    known = [letter for letter, option in options if option in caption.lower() or ("legs" in text and option == "four")]
    return {next(iter(known), options[-1][0]): 0.9, "Z": 0.1}


@pytest.fixture
def ask(chat_server, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    Path("photos").mkdir()
    for colour in THINGS:
        Image.new("RGB", (32, 32), RGB[colour]).save(f"photos/{colour}.png")
    chat_server.answer = model

    def asked(*arguments, out="out.jsonl"):
        models = ["--model", chat_server.url, "--reader", chat_server.url]
        status = main(["questions", *arguments, *models, "--out", out, "--format", "json"])
        printed = capsys.readouterr()
        return json.loads(printed.out) if status == 0 else (status, printed.err)

    return asked


def test_each_draft_is_kept_or_counted_where_it_fell(ask, chat_server):
    counts = ask("photos", "--per-image", "9")
    fell = {"no_question": 5, "duplicate": 5, "no_answer": 15, "guessed": 5, "not_shown": 5}
    assert counts == {"images": 5, "images_with_questions": 5, "drafted": 45, "dropped": fell, "written": 10}
    records = list(map(json.loads, Path("out.jsonl").read_text().splitlines()))
    assert {(each["model_written"], each["written_by"], each["written_from"]) for each in records} == {
        (True, "mock", "picture")
    }
    assert all(len(set(each["choices"])) == 4 for each in records)
    assert set(records[0]["choices"]) <= set(THINGS.values()), "wrong options are other pictures' answers"
    captions = {colour: f"A {thing} by a {colour} wall." for colour, thing in THINGS.items()}
    report = score(captions, "out.jsonl", metrics="qa_accuracy", reader=chat_server.url, strict=True)
    assert report["qa_accuracy"] == 1


def test_a_question_with_two_good_options_falls(ask, chat_server):
    def answer(request):
        return {"Yes": 0.6, "No": 0.4} if "wall" in request.text and "right answer" in request.text else model(request)

    chat_server.answer = answer
    assert ask("photos")["dropped"]["not_shown"] == 5


def test_a_run_that_stopped_goes_on_and_repeats_no_request(ask, chat_server):
    status, message = ask("photos", "--max-requests", "35")
    assert (status, Path("out.jsonl").exists()) == (2, False), message
    ask("photos")
    sent, written = [json.dumps(each.body) for each in chat_server.requests], Path("out.jsonl").read_text()
    assert len(set(sent)) == len(sent) > 35
    ask("photos", "--max-requests", "0")
    assert Path("out.jsonl").read_text() == written


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("asked.txt", "When does it expire?\r\nIs it, or is it not, sugar?\r\n"),
        ("asked.jsonl", '{"question": "When does it expire?"}\n'),
        ("asked.csv", "image_id,Question\n1,When does it expire?\n"),
    ],
)
def test_a_purpose_and_examples_steer_it(ask, chat_server, name, content):
    Path(name).write_text(content, encoding="utf-8-sig", newline="")
    assert ask("photos", "--purpose", "what a {shopper} asks", "--examples", name, "--limit", "2")["written"] == 4
    assert "what a {shopper} asks" in chat_server.requests[0].text
    assert "\nWhen does it expire?\n" in chat_server.requests[0].text


@pytest.mark.parametrize("pictures", [[], ["photos"]])
def test_from_references(ask, chat_server, pictures):
    Path("references.json").write_text(json.dumps({colour: [f"A {thing}."] for colour, thing in THINGS.items()}))
    judge = ["--judge", chat_server.url] * len(pictures)
    assert ask(*pictures, *judge, "--references", "references.json", out="out.parquet")["written"] == 5
    found = load_annotations("qa_pairs", "out.parquet")
    assert {key: pair.right_choices for key, [pair] in found.items()} == {key: (x,) for key, x in THINGS.items()}
    assert any(each.picture for each in chat_server.requests) == bool(pictures)


def test_a_question_with_no_wrong_options_stays_open(ask, chat_server):
    def answer(request):
        return "Sorry." if "commas" in request.text or "short phrase" in request.text else model(request)

    chat_server.answer = answer
    assert ask("photos", "--limit", "1", "--per-image", "3")["written"] == 2
    [found] = load_annotations("qa_pairs", "out.jsonl").values()
    assert [len(each.choices) for each in found] == [0, 4]


def test_bad_input_is_one_error_and_nothing_is_lost(ask, chat_server):
    Path("out.jsonl").write_text(people := '{"image_id": 1, "question": "Who?", "answers": ["me"]}\n')
    assert "something other than this command's questions" in ask("photos")[1]
    assert Path("out.jsonl").read_text() == people
    assert "nothing to write questions about" in ask(out="new.jsonl")[1]
    Path("photos/broken.png").write_text("no picture")
    assert "broken" in ask("photos", "--strict", out="new.jsonl")[1]
    assert not chat_server.requests
    chat_server.answer = lambda request: "I do not know."
    assert "the model wrote no question: 15" in ask("photos", out="new.jsonl")[1]


def test_replies_are_read_as_models_write_them():
    reply = 'Here are some:\n1. What is it? 2) Who rides?\n- **Where is he?**\nHe rides. "Is it wet?"\nQ: How many?'
    assert questions_in(reply) == ["What is it?", "Who rides?", "Where is he?", "Is it wet?", "How many?"]
    replies = ["A Dog.", "3", "Yes, it is.", "12/05/2027", "I cannot tell", "it is one of the two big dogs"]
    assert list(map(tidied, replies)) == ["dog", "three", "yes", "12/05/2027", "", ""]
