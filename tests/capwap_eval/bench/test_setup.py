import json

import pytest

from capwap_eval import SetupError
from capwap_eval._core.registry import registry
from capwap_eval.bench._main import main
from capwap_eval.toolkit import Resource


class Words(Resource):
    """A list of words."""

    name = "words"
    installs = 0

    def install(self, draft):
        self.installs += 1
        (draft / "words.txt").write_text("red")


class Unreachable(Resource):
    name = "unreachable"

    def install(self, draft):
        (draft / "half.txt").write_text("r")
        raise SetupError("There is no network.")


@pytest.fixture(autouse=True)
def resources(tmp_path, monkeypatch):
    monkeypatch.setenv("CAPWAP_CACHE", str(tmp_path))
    monkeypatch.setitem(registry._extensions, Resource, {"unreachable": Unreachable(), "words": Words()})
    return registry.extensions(Resource)


def test_a_resource_is_installed_once(resources, capsys):
    assert [main(["setup", "words"]), main(["setup", "words"])] == [0, 0]
    assert resources["words"].installs == 1
    assert (Words().find() / "words.txt").read_text() == "red"
    assert capsys.readouterr().err == "Setting up words. A list of words.\n"


def test_a_failure_leaves_nothing_and_does_not_stop_the_rest(capsys):
    assert main(["setup", "--format", "json"]) == 1
    checks = json.loads(capsys.readouterr().out)["checks"]
    assert checks["unreachable"] == {"status": "problem", "detail": "There is no network."}
    assert [path.name for path in Words().folder.parent.iterdir() if path.is_dir()] == ["words-1"]


def test_the_draft_of_a_killed_run_is_thrown_away():
    draft = Words().folder.with_name(".words-1.draft")
    draft.mkdir(parents=True)
    (draft / "half.txt").touch()
    assert main(["setup", "words"]) == 0
    assert [path.name for path in Words().find().iterdir()] == ["words.txt"]


def test_an_unknown_name_lists_the_choices(capsys):
    assert main(["setup", "word"]) == 2
    assert "Did you mean 'words'? Choose from: unreachable, words." in capsys.readouterr().err


def test_a_cache_that_cannot_be_written_is_named(tmp_path, monkeypatch, capsys):
    (tmp_path / "file").touch()
    monkeypatch.setenv("CAPWAP_CACHE", str(tmp_path / "file"))
    assert main(["setup", "words", "--format", "json"]) == 1
    assert "set CAPWAP_CACHE" in capsys.readouterr().out
