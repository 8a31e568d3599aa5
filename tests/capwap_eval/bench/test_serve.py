import asyncio
import base64
import http.client
import json
import os
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest
from PIL import Image

from capwap_eval import reward
from capwap_eval.bench._main import main
from support import REFERENCES

pytestmark = pytest.mark.slow

PLUGIN = """
from capwap_eval import metric

@metric("width")
def width(caption, image):
    return 1 / 0 if "crash" in caption else image.width
"""
GOOD = {"captions": ["a dog runs"], "image_ids": [1]}


@contextmanager
def serving(*flags, token=""):
    command = [sys.executable, "-m", "capwap_eval.bench", "serve", "--port", "0", *map(str, flags)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, env=os.environ | {"CAPWAP_SERVE_TOKEN": token}) as server:
        try:
            yield int(re.search(rb"http://127.0.0.1:(\d+)/reward", server.stdout.readline())[1])
        finally:
            server.terminate()


def post(port, body, path="/reward", **headers):
    connection = http.client.HTTPConnection("127.0.0.1", port, timeout=60)
    connection.request("POST", path, json.dumps(body) if isinstance(body, dict) else body, headers)
    reply = connection.getresponse()
    return reply.status, json.loads(reply.read())


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("served")
    (folder / "photos").mkdir()
    for name, width in (("photos/1.png", 10), ("photos/2.png", 20), ("private.png", 99)):
        Image.new("RGB", (width, 4)).save(folder / name)
    (folder / "references.json").write_text(json.dumps(REFERENCES))
    (folder / "width.py").write_text(PLUGIN)
    return folder


@pytest.fixture(scope="module")
def port(folder):
    inputs = ["--columns", "image=photo", "--references", folder / "references.json", "--images", folder / "photos"]
    with serving(
        *inputs, "--plugin", folder / "width.py", "--combine", "rouge_l + 2*width", "--max-bytes", 50_000
    ) as x:
        yield x


def test_clients_at_once_get_the_rewards_of_one_batch(port):
    captions, ids = [" ".join(["a dog runs on grass"[:n], "cat"]) for n in range(32)], [1, "2.png"] * 16
    rouge = reward("rouge_l", references=REFERENCES)(captions, [1, 2] * 16)
    with ThreadPoolExecutor(32) as pool:
        found = list(pool.map(lambda *each: post(port, {"captions": each[:1], "image_ids": each[1:]}), captions, ids))
    assert found == [
        (200, {"rewards": [value + width], "parts": {"rouge_l": [value], "width": [width]}})
        for value, width in zip(rouge, [20, 40] * 16, strict=True)
    ]
    assert post(port, {"captions": []}) == (200, {"rewards": [], "parts": {}})


@pytest.mark.parametrize(
    ("prompt", "query"),
    [
        ("Is it a cat? ", "Is it a cat? a dog runs on grass</s>"),
        (
            "<image>" + "Say if it is a cat, in a few plain words: ",
            "<img><img>Say if it is a cat, in a few plain words: a dog runs on grass",
        ),
        ("Describe.", "<|im_start|>user\nA cat?<|im_end|>\n<|im_start|>assistant\na dog runs on grass<|im_end|>"),
    ],
)
def test_openrlhfs_prompt_earns_nothing(port, prompt, query):
    found = post(port, {"query": [query], "prompts": [prompt], "labels": ["1"]}, "/get_reward")
    assert found == (200, {"rewards": [21], "scores": [21], "extra_logs": {"rouge_l": [1], "width": [20]}})


@pytest.mark.parametrize(
    ("body", "status", "message"),
    [
        (b"", 422, "The body: Invalid JSON"),
        (b"\xff{", 422, "Invalid JSON"),
        (b"[" * 20_000, 422, "recursion limit"),
        (b'{"captions": ["\\ud800"]}', 422, "Invalid JSON"),
        (b"[]", 422, "Send a JSON object"),
        ({"captions": "a dog"}, 422, "captions: Input should be a valid array"),
        ({"captions": [None], "image_ids": [1]}, 422, "captions.0"),
        ({"captions": ["a"], "image_ids": [1, 2]}, 422, "captions has 1 entries and image_id has 2"),
        ({"captions": ["a"], "image_ids": [404]}, 422, "image 404"),
        ({"captions": ["a"]}, 422, "id"),
        ({"captions": [""] * 4097}, 422, "at most 4096"),
        ({"captions": ["a" * 50_000]}, 413, "may have 50,000 bytes"),
        (iter([b" " * 30_000] * 2), 413, "may have 50,000 bytes"),
        ({"captions": ["crash"], "image_ids": [1]}, 500, "'width' failed on the caption 'crash'"),
    ],
    ids=lambda each: str(each)[:12] if not hasattr(each, "__next__") else "chunks",
)
def test_a_bad_request_is_refused_and_the_server_goes_on(port, body, status, message):
    found, reply = post(port, body)
    assert (found, message in reply["error"]) == (status, True), reply
    assert post(port, GOOD)[0] == 200


def test_a_request_cannot_name_a_file(port, folder):
    private, texts = str(folder / "private.png"), {"captions": ["a dog"], "references": [["a dog"]]}
    named = [{"image_ids": [each]} for each in (private, "../private.png")]
    named += [{key: [private]} for key in ("image", "images")] + [{"fields": {"image": [private]}}]
    named += [{"fields": {"photo": [private]}}]
    named += [{"fields": {"images": [private]}}, {"image_ids": [1], "references": str(folder / "references.json")}]
    named += [{"image_ids": [1], "references": [str(folder / "references.json")]}]
    assert [post(port, texts | each)[0] for each in named] == [422] * len(named)
    assert post(port, {"query": ["a dog"], "labels": [private]}, "/get_reward")[0] == 422


def test_a_requests_own_references_replace_the_servers(port):
    assert post(port, GOOD | {"references": [GOOD["captions"]]})[1]["parts"]["rouge_l"] == [1]
    assert post(port, GOOD)[1]["parts"]["rouge_l"] < [1]


def test_a_web_page_is_refused(port):
    assert post(port, GOOD, Origin="http://page.invalid")[0] == 403


def test_a_token_is_asked_for_and_inputs_can_come_with_a_request():
    body = {"captions": ["a red sofa"], "qa_pairs": [[{"question": "What colour?", "answers": ["red"]}]]}
    basic = f"Basic {base64.b64encode(b'anyone:open-sesame').decode()}"
    with serving("--metrics", "answer_present", token="open-sesame") as port:
        sent = ["", "Bearer open", "Basic ?", "Bearer open-sesame", basic]
        assert [post(port, body, Authorization=each)[0] for each in sent] == [401, 401, 401, 200, 200]
        assert post(port, body, Authorization=basic)[1]["rewards"] == [1]


def test_openrlhfs_own_client_is_answered(folder):
    theirs = pytest.importorskip("openrlhf.utils.agent", reason="OpenRLHF is not installed")
    with serving("--metrics", "rouge_l", "--references", folder / "references.json", token="sesame") as port:
        client = theirs.SingleTurnAgentExecutor(f"http://trainer:sesame@127.0.0.1:{port}/get_reward")
        [found] = asyncio.run(client._fetch_rewards_via_http(["Say: a dog runs on grass"], ["Say: "], ["1"]))
    assert found["rewards"] == found["scores"] == [1]


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--metrics", "length", "--host", "0.0.0.0"], "Set CAPWAP_SERVE_TOKEN"),
        (["--metrics", "length", "--port", "70000"], "--port from 0 to 65535"),
        ([], "Name the reward"),
    ],
)
def test_it_refuses_to_start(flags, message, capsys, monkeypatch):
    monkeypatch.delenv("CAPWAP_SERVE_TOKEN", raising=False)
    assert main(["serve", *flags]) == 2
    assert message in capsys.readouterr().err


def test_a_port_that_is_taken_is_named(port, capsys):
    assert main(["serve", "--metrics", "length", "--port", str(port)]) == 2
    assert f"port {port}" in capsys.readouterr().err
