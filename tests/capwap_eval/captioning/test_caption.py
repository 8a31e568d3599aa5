import io
import json
import os
import shlex
import subprocess
import sys
import threading
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from PIL import Image

from capwap_eval import score
from capwap_eval._captioning.output import opened
from chat_server import Raw, error

AWKWARD = """pet.jpg pet.png pet.PNG dog.JPG a/dog.jpg b/dog.jpg b/dog.png 1.jpg 001.jpg 1.png a/1.jpg a/01.jpg cat.jpg
    cat.jpg.png cow.jpg cow.jpg.png a/COCO_val2014_000000000007.jpg b/COCO_val2014_000000000007.jpg
    7.jpg b/val2017/000000000007.jpg scan.jfif scan.png 50%20.png caf\u00e9.png =1+1.png""".split()
AWKWARD += [" cat.jpg", "a\\dog.jpg", *[os.fsdecode(b"caf\xe9.png")] * (sys.platform == "linux")]


def is_its_own(caption, image):
    return float(caption == f"A strip of {image.width} pixels.")


def add_pictures(*names, start=1):
    for width, name in enumerate(names, start):
        Path("photos", name).parent.mkdir(parents=True, exist_ok=True)
        Image.new("RGB", (width, 8)).save(Path("photos", name), "PNG")


def records(name="out.jsonl"):
    return [json.loads(line) for line in Path(name).read_text().splitlines()]


def check_scores(number, name="out.jsonl", images="photos"):
    report = score(name, images=images, metrics=is_its_own)
    assert (report["is_its_own"], report.coverage["captions"], report.coverage["images"]) == (1, number, number)


@pytest.fixture
def server(chat_server, monkeypatch):
    monkeypatch.setenv("CAPWAP_CACHE_ANSWERS", "0")
    chat_server.answer = lambda request: f"A strip of {request.picture.width} pixels."
    return chat_server


@pytest.fixture
def caption(server, output_of):
    def run(*flags, out="out.jsonl", images="photos", status=0):
        return output_of("caption", images, "--model", server.url, "--out", out, *flags, status=status)

    return run


@pytest.mark.parametrize("out", ["out.jsonl", "out.json", "out.jsonl.gz", "new folder/out.parquet"])
def test_captions_are_written_once_and_new_pictures_are_added(out, caption, server):
    add_pictures("1.png", "b/2.png")
    printed = caption(out=out).out.splitlines()
    assert shlex.split(printed[-1])[:5] == ["capwap-bench", "score", out, "--images", "photos"]
    add_pictures("001.png", start=3)
    for _ in range(2):
        assert "warning" not in caption(out=out).err
    assert len(server.requests) == 3
    check_scores(3, out)


def test_score_finds_each_captions_own_picture_whatever_the_names(caption):
    add_pictures(*AWKWARD)
    total = sum(path.is_file() for path in Path("photos").rglob("*"))  # some systems ignore case
    for limit in (1, 4, 12, total):
        caption("--limit", limit)
        check_scores(limit)
    assert {"a/dog.jpg", "b/dog.jpg", "b/dog.png"} < {each["image_id"] for each in records()}


def test_the_sample_is_the_one_that_score_takes(caption):
    add_pictures(*(f"p{number}.png" for number in range(9)))
    caption("--limit", 3, out="few.jsonl")
    caption()
    sample = score("out.jsonl", metrics="length", limit=3).per_caption
    assert [each["image_id"] for each in sample] == [each["image_id"] for each in records("few.jsonl")]


def test_pictures_in_parquet(caption):
    def content(width):
        Image.new("RGB", (width, 8)).save(file := io.BytesIO(), "PNG")
        return file.getvalue()

    pq.write_table(pa.table({"image_id": [7, 8], "image": [content(1), content(2)]}), "p.parquet")
    caption(images="p.parquet")
    check_scores(2, images="p.parquet")
    assert "would overwrite" in caption(images="p.parquet", out="p.parquet", status=2).err


def test_a_killed_run_goes_on_where_it_was(caption, server):
    add_pictures(*(f"{number}.png" for number in range(6)))
    answer, reached, killed = server.answer, threading.Event(), threading.Event()

    def stall_at_the_fourth(request):
        if len(server.requests) == 4:
            reached.set()
            killed.wait(60)
        return answer(request)

    server.answer = stall_at_the_fourth
    command = [sys.executable, "-m", "capwap_eval.bench", "caption", "photos", "--model", server.url]
    with subprocess.Popen([*command, "--out", "out.jsonl"], env=os.environ | {"CAPWAP_CONCURRENCY": "1"}) as process:
        reached.wait(60)
        process.kill()
    killed.set()
    assert not Path("out.jsonl").exists()
    with Path("out.jsonl.partial").open("a") as journal:
        journal.write('{"image_id": "3.png", "capt')
    assert "from the prompt" in caption("--prompt", "Be brief.", status=2).err
    caption()
    assert sorted(each.picture.width for each in server.requests) == [1, 2, 3, 4, 4, 5, 6]
    assert not Path("out.jsonl.partial").exists()
    check_scores(6)


def test_a_failure_keeps_the_captions_so_far_and_the_cap_sends_nothing(caption, server):
    add_pictures("1.png", "2.png")
    assert "2 requests" in caption("--max-requests", 1, status=2).err
    assert (server.requests, list(Path().glob("*out*"))) == ([], [])
    answer = server.answer
    server.answer = lambda request: answer(request) if request.picture.width == 1 else error(403, "No credit.")
    assert "out.jsonl.partial" in caption(status=1).err
    server.answer = answer
    caption("--max-requests", 1)
    check_scores(2)


def test_other_work_is_never_mixed_in_or_overwritten(caption, server):
    add_pictures("1.png")
    caption("--prompt", "Be brief.")
    [record] = records()
    assert (record["model"], record["prompt"], server.requests[0].text) == ("mock", "Be brief.", "Be brief.")
    assert "from the prompt 'Be brief.'" in caption(status=2).err
    add_pictures("1.png", start=5)
    assert "other pictures" in caption("--prompt", "Be brief.", status=2).err
    add_pictures("1.png", "2.png")
    server.models = [{"id": "larger"}]
    assert "from the model 'mock'" in caption("--prompt", "Be brief.", status=2).err
    with opened(Path("out.jsonl")):
        assert "Another command" in caption(status=2).err
    assert (records(), len(server.requests)) == ([record], 1)


@pytest.mark.parametrize("name", ["out.jsonl", "out.jsonl.partial"])
@pytest.mark.parametrize("content", [b"my notes", b'{"image_id": 1, "caption": "a dog"}', b"\xff\x00", b"[1]\n"])
def test_nor_is_a_file_of_the_users(name, content, caption):
    add_pictures("1.png")
    Path(name).write_bytes(content)
    assert "something other" in caption(status=2).err
    assert Path(name).read_bytes() == content


def test_a_changed_picture_is_captioned_again_and_a_removed_one_is_named(caption, server):
    add_pictures("1.png", "2.png", "3.png")
    caption()
    add_pictures("2.png", start=9)
    assert "1 picture changed" in caption().err
    check_scores(3)
    Path("photos/3.png").unlink()
    assert "no longer has the picture of 1 caption (image '3.png')" in caption().err
    assert (len(records()), len(server.requests)) == (3, 4)


def test_unreadable_pictures_are_named_and_counted(caption, server):
    Path("photos").mkdir()
    assert "no picture" in caption(status=2).err
    for name in ("IMG_1.HEIC", "IMG_2.NEF", "logo.svg", "notes.txt"):
        Path("photos", name).write_text("not a picture")
    assert "No picture is left" in caption(status=2).err
    add_pictures("1.png")
    assert "strict" in caption("--strict", status=2).err
    assert server.requests == []
    for _ in range(2):
        warning = caption().err
        assert all(each in warning for each in ("3 pictures cannot be read", "IMG_1.HEIC", "IMG_2.NEF", "logo.svg"))
    check_scores(1)


def test_cut_captions_are_counted_and_a_higher_limit_redoes_just_those(caption, server):
    add_pictures("1.png", "2.png")
    answer = server.answer
    cut = {"choices": [{"message": {"content": "A strip of"}, "finish_reason": "length"}]}
    server.answer = lambda request: answer(request) if request.picture.width == 1 else Raw(200, cut)
    for _ in range(2):
        assert "cut 1 caption (image '2.png')" in caption("--max-tokens", 3).err
    server.answer = answer
    assert "warning" not in caption("--max-tokens", 9).err
    assert [each.body["max_tokens"] for each in server.requests] == [3, 3, 9]
    check_scores(2)
