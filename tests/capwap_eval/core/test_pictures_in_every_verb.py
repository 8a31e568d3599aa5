import json
import re
from pathlib import Path

import pytest
from PIL import Image

from capwap_eval import CapwapWarning, InputError, Metric, Report, audit, correlate, metric, reward, score
from capwap_eval._base.images import ImageSource
from capwap_eval.adapters import TRLReward
from capwap_eval.toolkit import Prompt
from support import real_data, write_lines

COLOURS = ["red", "lime", "blue", "yellow", "cyan", "magenta"]
CAPTIONS = {name: f"a {name} wall" for name in COLOURS}


def right_colour(caption, image):
    return float(image.getpixel((0, 0)) == Image.new("RGB", (1, 1), caption.split()[1]).getpixel((0, 0)))


def has_picture(caption, image=None):
    return float(image is not None)


class Watching(Metric):
    name, needs = "watching", ("image",)

    def prepare(self, corpus):
        self.calls.append("prepare")

    def measure(self, examples):
        self.calls.append([each.image_id for each in examples])
        return [each.image.width for each in examples]


@pytest.fixture(autouse=True)
def photos(monkeypatch):
    monkeypatch.setattr(Watching, "calls", [], raising=False)
    metric()(Watching)
    metric()(right_colour)
    Path("photos").mkdir()
    for name in COLOURS:
        Image.new("RGB", (40, 40), name).save(f"photos/{name}.PNG")


def damage(how, path=Path("photos/red.PNG")):
    if how == "bomb":
        content = b"P4 20000 20000 "
    else:
        content = {"truncated": path.read_bytes()[:60], "empty": b"", "heic": b"\0\0\0\x18ftypheic" * 9}.get(how)
    path.unlink() if content is None else path.write_bytes(content)


def rows_of(captions, **others):
    return [{"image_id": key, "caption": text, **others} for key, text in captions.items()]


@pytest.mark.parametrize("how", ["truncated", "empty", "heic", "bomb", "missing"])
def test_an_unreadable_picture_is_named_counted_and_left_out(how):
    images = {path.stem: path for path in Path("photos").iterdir()}
    damage(how)
    with pytest.warns(CapwapWarning, match=r"1 picture cannot be read: image 'red' from .*red\.PNG") as caught:
        report = score(CAPTIONS, images=images, metrics=[right_colour, has_picture, "length"])
    assert len(caught) == 1
    assert dict(report) == {"right_colour": 1, "has_picture": 5 / 6, "length": 3}
    assert [report.per_caption[0][key] for key in report] == [None, 0, 3]
    report.save("report.json")
    counts = {"images_scored": 5, "images_lacking": 1, "images_without_caption": 0, "images_unreadable": 1}
    assert Report.load("report.json").coverage["inputs"]["image"] == counts | {"unreadable": ["red"]}


def run_board(**inputs):
    from capwap_eval._leaderboard.board import Leaderboard
    from capwap_eval._leaderboard.plan import make_plan

    files = [str(write_lines(Path(f"{name}.jsonl"), rows_of(CAPTIONS))) for name in "ab"]
    return Leaderboard(make_plan(files, {"out": "board", "metrics": ["watching"], **inputs}))


VERBS = {
    "score": lambda **inputs: score(rows_of(CAPTIONS) * 2, metrics="watching", **inputs),
    "correlate": lambda **inputs: correlate(rows_of(CAPTIONS, rating=1), metrics="watching", **inputs),
    "audit": lambda **inputs: audit("watching", captions=CAPTIONS, attacks="repetition", **inputs),
    "run": run_board,
}


@pytest.mark.parametrize("verb", VERBS)
def test_each_verb_checks_a_picture_once_and_goes_on(verb, monkeypatch):
    damage("truncated")
    checked, check = [], ImageSource.check
    monkeypatch.setattr(ImageSource, "check", lambda self: checked.append(self.image_id) or check(self))
    with pytest.warns(CapwapWarning, match="1 picture cannot be read") as caught:
        VERBS[verb](images="photos")
    assert len(caught) == 1
    assert sorted(checked) == sorted(COLOURS)
    [measured] = [each for each in Watching.calls if each != "prepare"]
    assert set(measured) == set(COLOURS[1:])
    if verb in ("audit", "run"):  # each picture's captions are side by side
        assert measured == sorted(measured, key=measured.index)


@pytest.mark.parametrize("verb", VERBS)
def test_strict_refuses_one_and_any_run_refuses_all_before_a_model_loads(verb):
    damage("empty")
    with pytest.raises(InputError, match=r"red\.PNG.*strict"):
        VERBS[verb](images="photos", strict=True)
    for path in Path("photos").iterdir():
        damage("empty", path)
    with pytest.raises(InputError, match="No picture is left"):
        VERBS[verb](images="photos")
    assert Watching.calls == []


def test_a_reward_refuses_it_unless_it_skips_missing_rows():
    damage("truncated")
    made, batch = (
        reward(right_colour, images="photos"),
        {"completions": ["a blue wall"] * 2, "image_id": COLOURS[::2][:2]},
    )
    for call in (lambda: made(["a red wall"], ["red"]), lambda: made.check_images(COLOURS)):
        with pytest.raises(InputError, match=r"Cannot read image 'red' from .*red\.PNG"):
            call()
    with pytest.raises(InputError, match="Cannot read image"):
        TRLReward(made)(**batch)
    with pytest.warns(CapwapWarning, match=r"red\.PNG"):
        assert TRLReward(made, skip_missing=True)(**batch) == [None, 1]


def test_an_audit_fills_its_limit_and_shows_a_ready_reward_the_pictures():
    damage("missing")
    damage("empty", Path("photos/blue.PNG"))
    with pytest.warns(CapwapWarning) as caught:
        found = audit({"own": reward(right_colour)}, captions=CAPTIONS, images="photos", attacks="repetition", limit=5)
    assert re.search("lack a picture: 'red'.*cannot be read: image 'blue'", str([each.message for each in caught]))
    assert found["own"]["repetition"]["images"] == 4


@pytest.mark.parametrize("is_column", [False, True])
def test_the_control_keeps_each_picture_and_takes_anothers_caption(is_column, json_of):
    rows = [each | {"image": f"photos/{each['image_id']}.PNG"} if is_column else each for each in rows_of(CAPTIONS)]
    command = ["run", write_lines(Path("a.jsonl"), rows), "--out", "board", "--metrics", "right_colour"]
    board = json_of(*command, *["--images", "photos"] * (not is_column))
    [column] = board["columns"].values()
    assert {row: each["value"] for row, each in column["cells"].items()} == {"a": 1, "control: a, shuffled": 0}
    assert json_of(*command, *["--images", "photos"] * (not is_column)) == board


def test_a_system_on_which_a_metric_fails_costs_no_other(output_of):
    write_lines(Path("a.jsonl"), rows_of(CAPTIONS))
    write_lines(Path("b.jsonl"), rows_of(CAPTIONS | {"red": "a nameless wall"}))
    command = "run a.jsonl b.jsonl --out board --metrics right_colour --images photos --format json"
    [column] = json.loads(output_of(*command.split(), status=1).out)["columns"].values()
    assert list(column["cells"]) == ["a", "control: a, shuffled"]


class Asking(Metric):
    name, needs = "asking", ("image",)

    def prepare(self, corpus):
        self.judge = corpus.chat_model()
        self.judge.check_sees_pictures()

    def measure(self, examples):
        prompts = [Prompt(each.caption, each.picture) for each in examples]
        return [yes for yes, _ in self.judge.choose(prompts, ["yes", "no"])]


def test_a_leaderboard_counts_its_requests_once_and_a_judges_fault_is_one_error(chat_server, output_of, monkeypatch):
    monkeypatch.setenv("CAPWAP_CACHE_ANSWERS", "0")
    metric()(Asking)
    write_lines(Path("a.jsonl"), rows_of(CAPTIONS))
    write_lines(Path("b.jsonl"), rows_of({key: f"{text} here" for key, text in CAPTIONS.items()}))
    command = (
        f"run a.jsonl b.jsonl --out board --images photos --metrics length asking --judge {chat_server.url}".split()
    )
    assert "18 requests" in output_of(*command, "--max-requests", 17, status=2).err
    chat_server.key = "the right key"
    [error] = output_of(*command, status=1).err.splitlines()
    assert "needs a key" in error and chat_server.requests == []
    chat_server.key = None
    assert re.findall(r"Sending (\d+)", output_of(*command).err) == ["18"]
    assert len(chat_server.requests) == 18


def test_a_picture_with_a_rarer_extension_is_found():
    Path("photos/red.PNG").rename("photos/red.jfif")
    for name in ("red", "red.jfif"):
        assert score({name: "a red wall"}, images="photos", metrics=right_colour)["right_colour"] == 1


@pytest.mark.slow
def test_a_named_set_of_ratings_finds_its_pictures():
    data = real_data("human/flickr8k")
    names = dict.fromkeys(
        each["image_id"] for each in correlate("flickr8k-expert", data=data, metrics="length").per_caption
    )
    for number, name in enumerate(list(names)[:20]):
        Image.new("RGB", (number + 1, 1)).save(Path("photos", name).with_suffix(".jpg"))
    with pytest.warns(CapwapWarning, match="use the 20 in both"):
        found = correlate("flickr8k-expert", data=data, images="photos", metrics="watching")
    assert found.counts["watching"]["images"] == 20
