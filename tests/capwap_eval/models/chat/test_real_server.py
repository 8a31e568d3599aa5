"""Against `transformers serve` on loopback, which gives no log-probabilities."""

import json
import socket
import subprocess
import sys
import time
from pathlib import Path

import pytest
from PIL import Image

from capwap_eval import CapwapWarning, InputError
from capwap_eval._models.chat.local_network import ROLE
from capwap_eval._models.files import find_model
from capwap_eval.toolkit import Prompt, load_chat_model

pytestmark = pytest.mark.slow


def without_tiles(name, folder):
    """SmolVLM splits a picture into 17 tiles, which takes a minute on a CPU."""
    for path in find_model(name, role=ROLE).folder.iterdir():
        if path.name == "preprocessor_config.json":
            (folder / path.name).write_text(json.dumps(json.loads(path.read_bytes()) | {"do_image_splitting": False}))
        else:
            (folder / path.name).symlink_to(path)
    return folder


@pytest.fixture
def url(tmp_path):
    model = without_tiles("HuggingFaceTB/SmolVLM-256M-Instruct", tmp_path)
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    options = f"--host 127.0.0.1 --port {port} --device cpu --dtype float32".split()
    with subprocess.Popen([Path(sys.executable).with_name("transformers"), "serve", model, *options]) as server:
        try:
            for _ in range(3000):
                assert server.poll() is None
                with socket.socket() as probe:
                    if probe.connect_ex(("127.0.0.1", port)) == 0:
                        break
                time.sleep(0.1)
            yield f"http://127.0.0.1:{port}/v1"
        finally:
            server.terminate()


def test_a_real_server_sees_the_picture(url):
    red, blue = (Image.new("RGB", (512, 512), colour) for colour in ("red", "blue"))
    model = load_chat_model(url, max_requests=4)
    questions = [Prompt("Is this picture red? Answer yes or no.", each) for each in (red, blue)]
    with pytest.warns(CapwapWarning, match="gave no log-probabilities"):
        assert model.choose(questions, ["yes", "no"]) == [[1, 0], [0, 1]]
    (reply,) = model.write([Prompt("<image><end_of_utterance> What colour is this picture?", blue)], max_tokens=12)
    assert "blue" in reply.lower()
    with pytest.raises(InputError, match="no model called 'other'"):
        load_chat_model(f"{url}#other").write(questions)
