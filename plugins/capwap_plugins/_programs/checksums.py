"""What each download must be. micromamba checks its own packages against their channel's index."""

import hashlib
import tomllib
from collections.abc import Iterable
from pathlib import Path

from capwap_eval import SetupError
from capwap_eval.toolkit import require

ARCHIVES = {
    # From meta/ in the repository explosion/spacy-models.
    "en_core_web_sm-3.8.0-py3-none-any.whl": "sha256:1932429db727d4bff3deed6b34cfc05df17794f4a52eeb26cf8928f7c1a0fb85",
    "en_core_web_md-3.8.0-py3-none-any.whl": "sha256:5e6329fe3fecedb1d1a02c3ea2172ee0fede6cea6e4aefb6a02d832dba78a310",
    # Of NLTK's pinned commit, whose index.xml gives only MD5.
    "wordnet.zip": "md5:b3f38606f626e54c6f060548546f71f0",
    "averaged_perceptron_tagger.zip": "sha256:e1f13cf2532daadfd6f3bc481a49859f0b8ea6432ccdcd83e6a49a5f19008de9",
}
# The jars that the makers published through Maven, all together as `jars_digest` hashes them, by their main jar.
JARS = {
    "stanford-corenlp-3.6.0.jar": "c39f5449eb45b53f8bd8ddee8e6e65667bb5fb9e28f7514126836ec9d5d362ce",
    "languagetool-server-6.6.jar": "50fdc7ff76b81b9f526aef566a20ca619a32f8dfb28444023c45d0b8f3c0df83",
}


def check_archive(archive: Path) -> None:
    algorithm, _, expected = _listed(archive.name).partition(":")
    _compare(archive.name, _digest(archive, algorithm), expected)


def check_jars(folder: Path) -> None:
    expected = next((digest for name, digest in JARS.items() if (folder / name).is_file()), "none on record")
    _compare("the set of jars", jars_digest(folder.glob("*.jar")), expected)


def jars_digest(jars: Iterable[Path]) -> str:
    return hashlib.sha256("".join(sorted(_digest(jar, "sha256") for jar in jars)).encode()).hexdigest()


def _listed(name: str) -> str:
    if name.startswith("LanguageTool-"):  # language-tool-python downloads the same archives, and lists their checksums
        listing = require("language_tool_python", "Checking grammar") / "integrity.toml"
        versions = tomllib.loads(listing.read_text(encoding="utf-8")) if listing.is_file() else {}
        if digest := versions.get(name.removeprefix("LanguageTool-").removesuffix(".zip")):
            return f"sha256:{digest}"
    if name not in ARCHIVES:
        raise SetupError(f"{name} has no checksum on record")
    return ARCHIVES[name]


def _digest(path: Path, algorithm: str) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, lambda: hashlib.new(algorithm, usedforsecurity=False)).hexdigest()


def _compare(what: str, found: str, expected: str) -> None:
    if found != expected:
        raise SetupError(f"{what} is damaged or has been changed: its checksum is {found}, and not {expected}")
