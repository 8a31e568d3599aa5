"""Installing from the makers' archives, served here by a local server. `make setup` runs Maven and micromamba."""

import functools
import hashlib
import io
import pickle
import threading
import zipfile
from http.server import HTTPServer, SimpleHTTPRequestHandler

import pytest

from capwap_eval import SetupError
from capwap_eval._core.extensions import set_up
from capwap_plugins._programs import checksums
from capwap_plugins._programs.nltk_data import NltkData, _DataOnly
from capwap_plugins.language.grammar import LanguageTool
from capwap_plugins.learned._compactness import SpacyVectors
from capwap_plugins.scene_graphs.parser import SpacyModel
from capwap_plugins.scene_graphs.spice import CoreNlp

ARCHIVES = {
    CoreNlp: [f"stanford-corenlp-full-2015-12-09/{jar}" for jar in CoreNlp.jars],
    LanguageTool: ["LanguageTool-6.6/languagetool-server.jar"],
    SpacyModel: ["en_core_web_sm/en_core_web_sm-3.8.0/config.cfg"],
}


@pytest.fixture
def makers(tmp_path, monkeypatch):
    """A machine with an empty cache and no tools, and the folder and address of a server."""
    served = tmp_path / "served"
    served.mkdir()
    for variable in ("CAPWAP_CACHE", "PATH", "LTP_PATH"):
        monkeypatch.setenv(variable, str(tmp_path / variable))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with HTTPServer(("127.0.0.1", 0), functools.partial(SimpleHTTPRequestHandler, directory=served)) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        for kind in (*ARCHIVES, NltkData):
            monkeypatch.setattr(kind, "url", f"http://127.0.0.1:{server.server_port}/archive.zip")
        yield served
        server.shutdown()


@pytest.fixture(autouse=True)
def own_checksums(monkeypatch):
    for table in ("ARCHIVES", "JARS"):
        monkeypatch.setattr(checksums, table, dict(getattr(checksums, table)))


def write_archive(path, files):
    """With its checksum put on record."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    checksums.ARCHIVES[path.name] = f"sha256:{hashlib.sha256(path.read_bytes()).hexdigest()}"


@pytest.mark.parametrize("kind", ARCHIVES)
def test_without_tools_the_makers_archive_is_used(makers, kind):
    write_archive(makers / "archive.zip", dict.fromkeys([*ARCHIVES[kind], "other.txt"], "content"))
    (makers / "jar").write_text("content")
    checksums.JARS[CoreNlp.jars[0]] = checksums.jars_digest([makers / "jar"] * 2)
    found = set_up(kind())
    assert {path.name for path in found.iterdir()} == {name.rpartition("/")[2] for name in ARCHIVES[kind]}


@pytest.mark.parametrize("kind", ARCHIVES)
def test_a_download_that_is_not_the_one_on_record_is_refused(makers, kind):
    write_archive(makers / "archive.zip", dict.fromkeys(ARCHIVES[kind], "content"))
    with zipfile.ZipFile(makers / "archive.zip", "a") as archive:
        archive.writestr("added.txt", "")
    with pytest.raises(SetupError, match="damaged or has been changed: its checksum is"):
        set_up(kind())
    assert not kind().folder.exists()


@pytest.mark.parametrize("kind", [LanguageTool, SpacyModel, SpacyVectors])
def test_each_real_address_has_a_checksum(tmp_path, kind):
    (archive := tmp_path / kind().url.rpartition("/")[2]).touch()
    with pytest.raises(SetupError, match=r"and not [0-9a-f]{64}$"):
        checksums.check_archive(archive)


def test_jars_from_maven_are_checked(makers, tmp_path):
    (mvn := tmp_path / "PATH" / "mvn").parent.mkdir()
    mvn.write_text(f'#!/bin/sh\nfor each; do :; done\necho other > "${{each#*=}}/{CoreNlp.jars[0]}"\n')
    mvn.chmod(0o755)
    with pytest.raises(SetupError, match="the set of jars is damaged"):
        set_up(CoreNlp())


@pytest.mark.slow
@pytest.mark.parametrize("kind", [CoreNlp, LanguageTool])
def test_the_jars_that_maven_installed_are_those_on_record(kind):
    folder = kind().find()
    if not (names := [name for name in checksums.JARS if (folder / name).exists()]) or folder.name == "lib":
        pytest.skip("this copy did not come from Maven")
    assert checksums.jars_digest(folder.glob("*.jar")) == checksums.JARS[names[0]]


@pytest.mark.parametrize("content", [None, b"<html>Sign in</html>"])
def test_when_every_way_fails_each_is_named_and_nothing_is_left(makers, content):
    if content:
        (makers / "archive.zip").write_bytes(content)
    with pytest.raises(SetupError, match=r"mvn is not on the path; http.* could not be downloaded.*Or put"):
        set_up(CoreNlp())
    assert [path for path in CoreNlp().folder.parent.iterdir() if path.is_dir()] == []


def test_an_installed_copy_is_used(makers, monkeypatch):
    (makers / "LanguageTool-6.6").mkdir()
    (makers / "LanguageTool-6.6" / "languagetool-server.jar").touch()
    monkeypatch.setenv("LTP_PATH", str(makers))
    assert set_up(LanguageTool()) == makers / "LanguageTool-6.6"


@pytest.mark.slow
def test_wordnet_is_read_through_nltk_from_the_makers_archives(makers, monkeypatch):
    import json

    from nltk.corpus.reader import WordNetCorpusReader

    monkeypatch.setattr("nltk.data.path", [])
    files = dict.fromkeys(WordNetCorpusReader._FILES, "")
    files["data.adj"] = "  1 WordNet 3.0 Copyright 2006\n"
    files["lexnames"] = "00 noun.artifact 1\n"
    files["data.noun"] = "00000000 00 n 02 sofa 0 couch 0 000 | a seat\n"
    files["index.noun"] = "couch n 1 0 1 0 00000000\nsofa n 1 0 1 0 00000000\n"
    write_archive(makers / "archive.zip/corpora/wordnet.zip", {f"wordnet/{name}": text for name, text in files.items()})
    tagger = "averaged_perceptron_tagger"
    parts = {f"{tagger}/{tagger}.pickle": pickle.dumps(({}, {}, set()), protocol=2)}
    write_archive(makers / f"archive.zip/taggers/{tagger}.zip", parts)
    assert json.loads((set_up(NltkData()) / "wordnet.json").read_text())["n"] == {"couch": [0], "sofa": [0]}


def test_the_taggers_pickle_can_hold_only_data():
    assert _DataOnly(io.BytesIO(pickle.dumps(({"a": 1.0}, {"NN"}), protocol=2))).load() == ({"a": 1.0}, {"NN"})
    with pytest.raises(pickle.UnpicklingError, match="more than data"):
        _DataOnly(io.BytesIO(pickle.dumps(print))).load()
