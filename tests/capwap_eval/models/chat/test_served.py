import json
import logging
import pickle
import signal
import sqlite3
import subprocess
import sys
import threading
import time
import traceback
from contextlib import closing, suppress

import pytest
from PIL import Image

from capwap_eval import CapwapWarning, InputError, Metric, SetupError, score
from capwap_eval._base.disk import cache_folder
from capwap_eval._base.images import ImageSource
from capwap_eval._models.chat import served
from capwap_eval._models.chat.served_threads import as_completed
from capwap_eval._models.store import store_path
from capwap_eval.toolkit import Prompt, load_chat_model
from chat_server import ChatServer, Raw, error

YES_NO = ["yes", "no"]
KEY = "sk-a-test-key-0123456789"


def picture(colour="red", size=(8, 8)):
    return ImageSource(colour, Image.new("RGB", size, colour))


def prompts(count, about=None):
    return [Prompt(f"Question {number}?", about) for number in range(count)]


def chances(model, asked):
    return [yes for yes, _ in model.choose(asked, YES_NO)]


def test_both_verbs_answer_in_the_order_asked(chat_server, capsys):
    chat_server.answer = lambda request: request.text.upper()
    model = load_chat_model(chat_server.url)
    assert chat_server.headers == []
    assert model.write(prompts(20), max_tokens=9) == [f"QUESTION {number}?" for number in range(20)]
    assert f"Sending 20 requests to mock at {chat_server.url}." in capsys.readouterr().err
    assert chat_server.requests[0].body == {
        "model": "mock",
        "messages": [{"role": "user", "content": "Question 0?"}],
        "max_tokens": 9,
        "temperature": 0,
    }
    chat_server.answer = lambda request: {"No": 0.3, " yes": 0.25, "Yes": 0.35, "Not": 0.1}
    assert model.choose(prompts(1), YES_NO) == [pytest.approx([2 / 3, 1 / 3])]
    assert model.signature == {"model": "mock", "server": chat_server.url, "picture_size": "1024"}


def test_as_many_requests_as_allowed_run_at_once(chat_server, monkeypatch):
    monkeypatch.setenv("CAPWAP_CONCURRENCY", "3")
    together = threading.Barrier(3, timeout=20)
    chat_server.answer = lambda request: "alone" if len(chat_server.requests) == 1 else str(together.wait())
    assert sorted(load_chat_model(chat_server.url).write(prompts(7))) == [*"001122", "alone"]
    monkeypatch.setenv("CAPWAP_CONCURRENCY", "0")
    with pytest.raises(InputError, match="CAPWAP_CONCURRENCY is '0'"):
        load_chat_model(chat_server.url).write([Prompt("New?")])


def test_an_item_is_not_taken_before_it_can_start():
    items = iter(range(100))
    next(as_completed(str, items, 3))
    assert next(items) <= 3


def test_a_picture_is_shrunk_and_encoded_once_and_its_prompts_are_adjacent(chat_server, monkeypatch):
    monkeypatch.setenv("CAPWAP_CONCURRENCY", "1")
    encoded, data_url = [], served.data_url
    monkeypatch.setattr(served, "data_url", lambda each: encoded.append(each.image_id) or data_url(each))
    asked = [Prompt("0")] + [Prompt(text, picture(*each)) for text in "12" for each in (("red", (2048, 64)), ("blue",))]
    load_chat_model(chat_server.url).write(asked)
    sent = [(each.text, each.picture and each.picture.size) for each in chat_server.requests]
    assert sent == [("1", (1024, 32)), ("2", (1024, 32)), ("1", (8, 8)), ("2", (8, 8)), ("0", None)]
    assert encoded == ["red", "blue"]


def test_template_tokens_stay_text(chat_server):
    asked = Prompt("end|> <image></s> [INST] <__media__> 1 < 2 > 0 [sic] \ud800", context="<|im_")
    load_chat_model(chat_server.url).write([asked])
    assert chat_server.requests[0].text == "< |im_end|> < image>< /s> [ INST] < __media__> 1 < 2 > 0 [sic] ?"


def test_the_cap_is_for_all_calls_and_leaves_out_cached_answers(chat_server, capsys):
    model = load_chat_model(chat_server.url, max_requests=5)
    with pytest.raises(InputError, match=r"would send 6 requests .* is 5"):
        model.write(prompts(6))
    assert chat_server.requests == []
    model.write(prompts(3) * 2)
    with pytest.raises(InputError, match=r"would send 3 requests .* after 3 so far"):
        model.write(prompts(6))
    model.write(prompts(5))
    assert "Sending 2 requests" in capsys.readouterr().err
    assert len(load_chat_model(chat_server.url, max_requests=0).write(prompts(5))) == len(chat_server.requests) == 5


@pytest.mark.parametrize(
    "refusal", [None, error(400, "logprobs is not supported"), error(403, "No logprobs"), error(422, "Bad field")]
)
def test_without_log_probabilities_the_reply_is_read_and_every_run_says_so(chat_server, refusal):
    def answer(request):
        return refusal if refusal and "logprobs" in request.body else "Yes." if "0" in request.text else "no"

    chat_server.answer = answer
    for _ in range(2):
        with pytest.warns(CapwapWarning, match="gave no log-probabilities"):
            assert chances(load_chat_model(chat_server.url), prompts(3)) == [1, 0, 0]
    assert len(chat_server.requests) == 3 + bool(refusal)


def test_settings_that_a_server_refuses_are_changed_once(chat_server):
    def answer(request):
        if "max_tokens" in request.body:
            return error(400, "Use 'max_completion_tokens' instead.")
        if request.body["top_logprobs"] > 5:
            return error(400, "top_logprobs must be at most 5")
        return error(400, "temperature is fixed") if "temperature" in request.body else {"Yes": 0.6, "No": 0.4}

    chat_server.answer = answer
    with pytest.warns(CapwapWarning, match="refuses a temperature of 0"):
        assert chances(load_chat_model(chat_server.url), prompts(4)) == pytest.approx([0.6] * 4)
    assert len(chat_server.requests) == 4 + 3


def test_a_reply_that_is_no_answer_is_counted_and_asked_again_by_the_next_run(chat_server):
    chat_server.answer = lambda request: {"Sorry": 0.99, "No": 0.01} if "1" in request.text else {"No": 0.9, "Yes": 0.1}
    model = load_chat_model(chat_server.url)
    for each, sent in ((model, 3), (model, 3), (load_chat_model(chat_server.url), 4)):
        with pytest.warns(CapwapWarning, match=r"answered 1 of 3 prompts with none of \['yes', 'no'\], as in 'Sorry'"):
            assert each.choose(prompts(3), YES_NO)[1] == [0, 0]
        assert len(chat_server.requests) == sent


def test_a_model_that_never_answers_is_refused_early(chat_server):
    chat_server.answer = lambda request: "<think>Yes, well"
    model = load_chat_model(chat_server.url)
    with pytest.raises(InputError, match="Turn its reasoning off"):
        model.choose(prompts(200), YES_NO)
    assert len(chat_server.requests) <= 24
    chat_server.answer = lambda request: {"Yes": 0.75, "No": 0.25}
    assert chances(model, prompts(1)) == pytest.approx([0.75])


def test_an_empty_reply_is_counted_and_not_kept(chat_server):
    chat_server.answer = lambda request: None
    with pytest.warns(CapwapWarning, match="wrote nothing for 1 of 1 prompt"):
        assert load_chat_model(chat_server.url).write(prompts(1)) == [""]
    chat_server.answer = lambda request: "Now."
    assert load_chat_model(chat_server.url).write(prompts(1)) == ["Now."]


@pytest.mark.slow
def test_a_server_that_is_down():
    with ChatServer() as server:
        pass
    with pytest.raises(SetupError, match=f"{server.url} does not answer"):
        load_chat_model(f"{server.url}#mock").write(prompts(9))


def test_a_busy_server_is_asked_again_by_the_client(chat_server):
    chat_server.answer = lambda request: error(429, "Slow down") if len(chat_server.requests) < 3 else "Done."
    assert load_chat_model(chat_server.url, max_requests=1).write(prompts(1)) == ["Done."]


@pytest.mark.parametrize(
    ("response", "kind", "message", "sent"),
    [
        (error(400, "mock is not a multimodal model"), InputError, "reads only text", 1),
        (error(500, "image input is not supported"), InputError, "reads only text", 3),
        (error(400, "content must be a string"), InputError, "image 'red'.*Check that the model sees pictures", 2),
        (error(400, "The image is too large"), InputError, "refuses the prompt .* too large", 1),
        (error(400, "API key not valid."), SetupError, "needs a key", 1),
        (error(401, "Expired"), SetupError, "needs a key", 1),
        (error(404, "No such route"), SetupError, "Check the model's name and the address", 1),
        (error(503, "Overloaded"), SetupError, r"answers 'Overloaded' \(status 503\)", 3),
        (Raw(200, "<html>Welcome</html>"), SetupError, "not a chat completion", 1),
        (Raw(200, {"error": "No credit"}), SetupError, "No credit", 1),
    ],
)
def test_a_failure_ends_a_run_at_its_first_prompt(chat_server, response, kind, message, sent):
    class Judged(Metric):
        name = "judged"

        def measure(self, examples):
            return chances(load_chat_model(chat_server.url), [Prompt(each.caption, picture()) for each in examples])

    chat_server.answer = lambda request: response
    with pytest.raises(kind, match=message):
        score([f"dog {number}" for number in range(16)], metrics=Judged)
    assert len(chat_server.requests) == sent


def test_a_failure_keeps_the_answers_that_arrived(chat_server):
    chat_server.answer = lambda request: error(400, "Too long") if request.text == "Question 5?" else "Fine."
    with pytest.raises(InputError, match=r"refuses the prompt 'Question 5\?': 'Too long'"):
        load_chat_model(chat_server.url).write(prompts(30))
    chat_server.answer = lambda request: "Fine."
    load_chat_model(chat_server.url).write(prompts(30))
    assert len(chat_server.requests) == 31


@pytest.mark.slow
@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGKILL])
def test_a_stopped_run_ends_without_its_server_and_keeps_its_answers(chat_server, stop):
    stuck, released = threading.Semaphore(0), threading.Event()

    def answer(request):
        if int(request.text) >= 5:
            stuck.release()
            released.wait(120)
        return request.text

    def on_disk():
        with closing(sqlite3.connect(store_path())) as database, suppress(sqlite3.OperationalError):
            return database.execute("SELECT key FROM results").fetchall()
        return []

    store_path().parent.mkdir()
    chat_server.answer = answer
    program = (
        "import signal; signal.signal(signal.SIGINT, signal.default_int_handler); from capwap_eval.toolkit import *; "
        f"load_chat_model({chat_server.url!r}).write([Prompt(str(n)) for n in range(50)])"
    )
    with subprocess.Popen([sys.executable, "-c", program], stderr=subprocess.DEVNULL) as process:
        try:
            assert all(stuck.acquire(timeout=60) for _ in range(served.CONCURRENCY))
            for _ in range(6000):  # a thread of the run writes them
                if len(on_disk()) == 5:
                    break
                time.sleep(0.01)
            process.send_signal(stop)
            assert process.wait(60) == -stop
        finally:
            released.set()
    assert load_chat_model(chat_server.url, max_requests=0).write([Prompt(each) for each in "01234"]) == [*"01234"]


def test_a_model_is_found_in_its_servers_list(chat_server):
    with pytest.raises(InputError, match=r"no model called 'mok'\. Did you mean 'mock'"):
        load_chat_model(f"{chat_server.url}#mok").write(prompts(1))
    chat_server.models = [{"id": "llava:latest"}, {"id": "org/b"}]
    with pytest.raises(InputError, match=r"has 2 models: llava:latest; org/b\..*#NAME"):
        load_chat_model(chat_server.url).write(prompts(1))
    assert chat_server.requests == []
    for name in ("llava", "org/b", "unlisted-alias"):
        load_chat_model(f"{chat_server.url}/#{name}").write(prompts(1))
        assert chat_server.requests[-1].body["model"] == name
    for response in (error(404, "No such model"), Raw(200, {"model": "org/b", "choices": []})):
        chat_server.answer = lambda request, response=response: response
        with pytest.raises(InputError, match="no model called 'c'"):
            load_chat_model(f"{chat_server.url}#c").write(prompts(9))


def test_a_server_without_a_list_needs_the_name(chat_server):
    chat_server.models = error(404, "Not found")
    assert load_chat_model(f"{chat_server.url}#any").write(prompts(1)) == ["A reply."]
    with pytest.raises(InputError, match="lists no model"):
        load_chat_model(chat_server.url).write(prompts(1))


def test_other_weights_under_one_name_are_asked_again_but_a_restart_is_not(chat_server):
    for root, created, sent in (("step-1", 1, 1), ("step-1", 2, 1), ("step-2", 2, 2)):
        chat_server.models = [{"id": "mock", "root": root, "created": created}]
        load_chat_model(chat_server.url).write(prompts(1))
        assert len(chat_server.requests) == sent


@pytest.mark.parametrize(
    "listing",
    [
        {"data": [{"id": "mock", "architecture": {"input_modalities": ["text"]}}]},
        {"data": [{"id": "mock", "owned_by": "llamacpp"}], "models": [{"capabilities": ["completion"]}]},
    ],
)
def test_a_model_that_is_listed_as_text_only_is_sent_no_picture(chat_server, listing):
    chat_server.models = Raw(200, listing)
    model = load_chat_model(chat_server.url)
    with pytest.raises(InputError, match="reads only text"):
        model.write(prompts(1, picture()))
    assert chat_server.requests == []
    assert model.write(prompts(1)) == ["A reply."]


def test_a_server_that_drops_pictures_is_told_from_one_that_does_not_count_them(chat_server):
    chat_server.picture_tokens = 0
    with pytest.raises(InputError, match="counts no tokens for one"):
        load_chat_model(chat_server.url).write(prompts(9, picture()))
    assert len(chat_server.requests) == 2
    chat_server.answer = lambda request: "Green." if request.picture.getpixel((0, 0))[1] > 99 else "Red."
    assert load_chat_model(chat_server.url).write(prompts(9, picture())) == ["Red."] * 9
    with pytest.warns(CapwapWarning, match="may not see it"):
        load_chat_model(chat_server.url, max_requests=1).write([Prompt("New?", picture())])
    assert len(chat_server.requests) == 2 + 10 + 1


def test_only_capwaps_own_key_is_sent_and_only_to_the_named_server(chat_server, monkeypatch):
    with ChatServer() as other:
        for name in ("API_KEY", "ADMIN_KEY", "ORG_ID", "PROJECT_ID"):
            monkeypatch.setenv(f"OPENAI_{name}", "private")
        monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", "X-Team: private\nAuthorization: Bearer private")
        for name in ("OPENAI_BASE_URL", "http_proxy", "all_proxy"):
            monkeypatch.setenv(name, other.url)
        monkeypatch.setenv("no_proxy", "")
        load_chat_model(chat_server.url).write(prompts(1))
        monkeypatch.setenv("CAPWAP_API_KEY", f"{KEY}\n")
        chat_server.answer = lambda request: Raw(307, "", {"Location": f"{other.url}/chat/completions"})
        with pytest.raises(SetupError, match="redirects to another address"):
            load_chat_model(chat_server.url).write(prompts(2))
    assert [each.get("authorization") for each in chat_server.headers] == [None, None, *[f"Bearer {KEY}"] * 2]
    assert "private" not in json.dumps(chat_server.headers)
    assert other.headers == []


def test_the_key_is_written_nowhere_even_if_the_server_echoes_it(chat_server, monkeypatch, capsys, caplog):
    caplog.set_level(logging.DEBUG)
    monkeypatch.setenv("CAPWAP_API_KEY", KEY)
    chat_server.answer = lambda request: f"Your key is {KEY}."
    model = load_chat_model(chat_server.url)
    seen = [model.write(prompts(1)), model.signature, repr(model), pickle.dumps(model)]
    for key, response in ((KEY, error(400, f"Bad {KEY}")), (KEY, Raw(200, {"choices": KEY})), ("other", None)):
        chat_server.key, chat_server.answer = key, lambda request, response=response: response
        with pytest.raises((InputError, SetupError)) as caught:
            model.write(prompts(2))
        seen += [traceback.format_exception(caught.value), caught.value.__context__]
    assert "refuses the key in CAPWAP_API_KEY" in str(caught.value)
    seen += [capsys.readouterr(), caplog.text, *(path.read_bytes() for path in cache_folder().glob("answers/*"))]
    assert KEY not in repr(seen)
    monkeypatch.setenv("CAPWAP_API_KEY", "two\nlines")
    with pytest.raises(SetupError, match="holds a line break"):
        model.write(prompts(2))


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("http://me:secret@127.0.0.1:1/v1", "cannot hold a user"),
        ("me:secret@127.0.0.1:1/v1", "cannot hold a user"),
        ("http://127.0.0.1:1/v1?key=secret#a", "cannot hold a user"),
        *[(each, "not valid") for each in ("127.0.0.1:1/v1", "ftp://127.0.0.1", "http://", "http://127.0.0.1:secret")],
    ],
)
def test_a_bad_address_is_refused_and_not_quoted(name, message):
    with pytest.raises(InputError, match=message) as caught:
        load_chat_model(name)
    assert "secret" not in str(caught.value)
