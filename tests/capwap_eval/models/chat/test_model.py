import functools
import pickle

import pytest
from PIL import Image

from capwap_eval import InputError
from capwap_eval._base.images import ImageSource
from capwap_eval._models.chat.protocol import Reply
from capwap_eval._models.store import Store, store_path
from capwap_eval.toolkit import ChatModel, Prompt, load_chat_model

pytestmark = pytest.mark.usefixtures("stored_results")


class Echo:
    def __init__(self, name="echo"):
        self.signature = {"model": name}
        self.asked = []

    def write(self, prompts, max_tokens):
        self.asked += prompts
        return reversed([(index, Reply(each.text, max_tokens < 2)) for index, each in enumerate(prompts)])

    def choose(self, prompts, replies):
        self.asked += prompts
        return ((index, [0.25, 0.75]) for index in range(len(prompts)))


@pytest.fixture(autouse=True)
def empty_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("CAPWAP_CACHE", str(tmp_path / "cache"))


def asked_by(call, name="echo"):
    model = ChatModel(functools.partial(Echo, name))
    call(model)
    return len(model._backend.asked)


def test_equal_prompts_are_asked_once_and_a_picture_is_hashed_once(tmp_path, monkeypatch):
    hashed, digest = [], ImageSource.digest
    monkeypatch.setattr(ImageSource, "digest", lambda self: hashed.append(self) or digest(self))
    Image.new("RGB", (4, 4)).save(path := tmp_path / "a.png")
    pictures = [ImageSource(1, path), ImageSource(2, path.read_bytes()), path]
    model = ChatModel(Echo)
    assert model.write([Prompt(text, each) for each in pictures for text in "ab"]) == [*"ababab"]
    assert model._backend.asked == [Prompt("a", pictures[0]), Prompt("b", pictures[0])]
    assert len(hashed) == 3


def test_whatever_could_change_an_answer_is_in_its_key():
    red, blue = (Image.new("RGB", (4, 4), colour) for colour in ("red", "blue"))
    calls = [
        lambda model: model.write([Prompt("a")]),
        lambda model: model.write([Prompt("a")], max_tokens=1),
        lambda model: model.write([Prompt("a", context="b")]),
        lambda model: model.write([Prompt("a", red)]),
        lambda model: model.write([Prompt("a", blue)]),
        lambda model: model.choose([Prompt("a")], ["yes", "no"]),
        lambda model: model.choose([Prompt("a")], ["no", "yes"]),
    ]
    for name, count in (("echo", 1), ("other", 1), ("echo", 0)):
        assert [asked_by(call, name) for call in calls] == [count] * len(calls)
    assert list(ChatModel(Echo)._replies([Prompt("a")], 1)) == [(0, Reply("a", is_cut=True))]


def test_with_the_cache_off_a_model_remembers_its_own_answers_and_writes_nothing(monkeypatch):
    monkeypatch.setenv("CAPWAP_CACHE_ANSWERS", "0")
    assert [asked_by(lambda model: [model.write([Prompt("a")]) for _ in range(2)]) for _ in range(2)] == [1, 1]
    assert not store_path().parent.exists()


@pytest.mark.parametrize("damaged", [None, "a", [[0.5], None], [["a", "b"], None], [[0.2, 0.2], None], [7, False]])
def test_a_damaged_entry_is_asked_again(damaged, monkeypatch):
    monkeypatch.setattr(Store, "get", lambda self, keys: dict.fromkeys(keys, damaged))
    assert ChatModel(Echo).choose([Prompt("a")], ["yes", "no"]) == [[0.25, 0.75]]
    assert ChatModel(Echo).write([Prompt("a")]) == ["a"]


def test_it_pickles_as_its_name(chat_server):
    model = load_chat_model(chat_server.url, max_requests=1)
    unused = pickle.dumps(model)
    model.write([Prompt("a")])
    assert pickle.dumps(model) == unused
    assert pickle.loads(unused).write([Prompt("a"), Prompt("b")]) == ["A reply."] * 2
    assert len(pickle.dumps(load_chat_model("nobody/not-downloaded"))) < 400


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda model: model.write("a"), "Give a list of Prompt"),
        (lambda model: model.write(["a"]), "Prompt 0 is 'a'"),
        (lambda model: model.write([Prompt("a")], 0), "max_tokens is 0"),
        (lambda model: model.write([Prompt("a", "missing.jpg")]), "Cannot read image"),
        (lambda model: model.choose([Prompt("a")], "yn"), "two or more different"),
        (lambda model: model.choose([Prompt("a")], ["yes", "Yes"]), "two or more different"),
        (lambda model: load_chat_model(None), "not by None"),
        (lambda model: load_chat_model("a/b", max_requests=-1), "max_requests is -1"),
    ],
)
def test_bad_arguments(call, message):
    with pytest.raises(InputError, match=message):
        call(ChatModel(Echo))
