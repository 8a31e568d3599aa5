import json
import math
import re
import shlex
import sys
from pathlib import Path

import pytest
from PIL import ImageColor

from benchmarks.reproductions.drawings import COLOURS, Drawing, write_pictures
from capwap_eval.bench._main import main
from support import ROOT, run

DOCS = ROOT / "docs"
OWN_PICTURES, LONG_CAPTIONS = DOCS / "guides" / "own-pictures.md", DOCS / "guides" / "long-captions.md"
TUNING = DOCS / "guides" / "vlm.md"
PAGES = {path: path.read_text(encoding="utf-8") for path in [ROOT / "README.md", *sorted(DOCS.glob("**/*.md"))]}


def blocks(text, language):
    return re.findall(rf"```{language}\n(.*?)```", text, re.DOTALL)


def links(text):
    """Each link's file and anchor. The file is empty for a link within the page."""
    return re.findall(r"\]\(([^):#]*)(?:#([^)]+))?\)", text)


def run_guide(text):
    """Its Python and its commands, in order. Returns the Python's variables."""
    names = {"__name__": "example"}
    for language, code in re.findall(r"```(python|sh)\n(.*?)```", text.replace("\\\n", ""), re.DOTALL):
        if language == "python":
            exec(compile(code, "guide", "exec"), names)
        else:
            for line in code.splitlines():
                command, *words = shlex.split(line)
                if command == "capwap-train":  # Accelerate fixes its settings for a whole process
                    run(sys.executable, "-m", "capwap_train", *words)
                else:
                    assert main(words) == 0, line
    return names


def anchors_of(text):
    prose = re.sub(r"```.*?```", "", text, flags=re.DOTALL)
    return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in re.findall(r"^#+ (.*)", prose, re.M)}


@pytest.mark.slow
@pytest.mark.parametrize(
    "page",
    [page for page, text in PAGES.items() if "```python" in text and page not in (OWN_PICTURES, LONG_CAPTIONS, TUNING)],
    ids=lambda page: page.name,
)
def test_the_examples_run_and_their_assertions_hold(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    code = "\n".join(blocks(PAGES[page], "python"))
    assert "assert " in code
    exec(compile(code, page.name, "exec"), {"__name__": "example"})


@pytest.mark.slow
def test_getting_started_shows_what_its_commands_print(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    text = PAGES[DOCS / "guides" / "getting-started.md"]
    for name, content in re.findall(r"in `(\w+\.jsonl)`.*?```json\n(.*?)```", text, re.DOTALL):
        Path(name).write_text(content, encoding="utf-8")
    assert blocks(text, "console")
    for block in blocks(text, "console"):
        command, shown = block.split("\n", 1)
        assert main(shlex.split(command.removeprefix("$ capwap-bench"))) == 0
        assert capsys.readouterr().out.startswith(shown)


@pytest.mark.slow
def test_the_guide_to_ones_own_pictures_runs_from_top_to_bottom(tmp_path, monkeypatch, chat_server):
    """With the real local models, and a stand-in for its server."""
    monkeypatch.chdir(tmp_path)
    chat_server.models = [{"id": "my-model"}]
    chat_server.answer = lambda request: {"Yes": 0.75, "No": 0.25} if request.body.get("logprobs") else "A shape."
    names = run_guide(PAGES[OWN_PICTURES].replace("http://127.0.0.1:8000/v1", chat_server.url))
    assert list(names["small"]) == ["image_match", "faithfulness", "supported_claims", "length"]
    assert "data:image/" in Path("small.html").read_text(encoding="utf-8")


@pytest.mark.slow
def test_the_guide_to_long_captions_runs_from_top_to_bottom(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert len(run_guide(PAGES[LONG_CAPTIONS])["careful"].evidence("qa_accuracy")) >= 2


@pytest.mark.slow
def test_the_guide_to_tuning_runs_from_top_to_bottom(tmp_path, monkeypatch, chat_server):
    """With the real policy and reader, and a stand-in for the server that can tell colours."""

    def answer(request):
        middle = request.picture.convert("RGB").getpixel((56, 56))
        colour = min(COLOURS, key=lambda each: math.dist(ImageColor.getrgb(each), middle))
        if request.body.get("logprobs"):
            return {"Yes": 0.9, "No": 0.1} if colour in request.text else {"Yes": 0.1, "No": 0.9}
        return "What color is the square?" if "questions" in request.text else colour

    monkeypatch.chdir(tmp_path)
    chat_server.models, chat_server.answer = [{"id": "my-model"}], answer
    write_pictures(Path("photos"), [Drawing(each, "square", COLOURS[each % 4]) for each in range(8)])
    text = PAGES[TUNING].replace("http://127.0.0.1:8000/v1", chat_server.url)
    Path("tune.toml").write_text(blocks(text, "toml")[0], encoding="utf-8")
    assert {"false_detail", "qa_accuracy", "length"} < run_guide(text)["summary"]["scores"].keys()
    assert json.loads(Path("captions.jsonl").read_text(encoding="utf-8"))["prompt"] == "Describe this image."


@pytest.mark.slow
def test_the_readme_shows_what_the_demo_prints(capsys):
    (shown,) = blocks(PAGES[ROOT / "README.md"], "text")
    assert main(["demo"]) == 0
    assert set(shown.splitlines()) <= set(capsys.readouterr().out.splitlines())


def test_links_lead_somewhere():
    for page, text in PAGES.items():
        for name, anchor in links(text):
            target = (page.parent / name).resolve() if name else page
            assert target.exists(), f"{page.name}: {name}"
            if anchor:
                assert anchor in anchors_of(PAGES[target]), f"{page.name}: {name}#{anchor}"


def test_the_index_lists_every_page():
    assert {DOCS / name for name, _ in links(PAGES[DOCS / "README.md"])} == set(DOCS.glob("*/*.md"))


def test_the_table_of_metrics_gives_each_one_its_inputs_and_direction(capsys):
    labels = {
        "qa_pairs": "questions",
        "objects|references": "objects or references",
        "train_captions": "training captions",
        "image": "images",
        "image|references|qa_pairs|objects": "any of images, references, questions and objects",
    }
    page = PAGES[DOCS / "reference" / "metrics.md"]
    rows = re.findall(r"^\|[^|]*\| (`.*`) \| (.*) \| (higher|lower|neither) \|$", page, re.MULTILINE)
    shown = {name: (inputs, better) for names, inputs, better in rows for name in re.findall(r"`(\w+)`", names)}
    assert main(["metrics", "--format", "json"]) == 0
    listed = json.loads(capsys.readouterr().out)["metrics"]
    assert shown.keys() == listed.keys()
    for name, metric in listed.items():
        inputs = [labels.get(each, each) for each in metric["needs"] if each != "reader"]
        assert shown[name] == (", ".join(inputs) or "none", metric["direction"]), name
