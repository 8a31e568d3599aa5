"""WordNet and NLTK's tagger, kept as JSON: that loads in a tenth of the time, and nothing is unpickled later."""

import json
import os
import pickle
import shutil
import tempfile
import warnings
import zipfile
from pathlib import Path
from typing import Any

from capwap_eval import SetupError
from capwap_eval.toolkit import Resource, require
from capwap_plugins._programs.sources import downloaded, first_that_works, with_micromamba

TAGGER = "averaged_perceptron_tagger"


class NltkData(Resource):
    """WordNet 3.0 for spice_fast, and NLTK's tagger for adjective_rate (10 MB; from conda-forge it takes minutes)."""

    name, version = "nltk", "1"
    url = "https://raw.githubusercontent.com/nltk/nltk_data/5db857e6f7df11eabb5e5665836db9ec8df07e28/packages"

    def install(self, draft: Path) -> None:
        def from_installed_copy() -> None:
            import nltk

            folders = [Path(folder) for folder in nltk.data.path]
            _export(
                _first(folders, "corpora/wordnet", "corpora/wordnet.zip"),
                _first(folders, f"taggers/{TAGGER}_eng"),
                draft,
            )

        def from_conda_forge() -> None:
            with with_micromamba("nltk_data=2022.05.27", draft) as prefix:
                folders = list(prefix.glob("*/nltk_data"))
                _export(_first(folders, "corpora/wordnet"), _first(folders, f"taggers/{TAGGER}/{TAGGER}.pickle"), draft)

        def from_makers() -> None:
            with (
                downloaded(f"{self.url}/corpora/wordnet.zip", draft) as wordnet,
                downloaded(f"{self.url}/taggers/{TAGGER}.zip", draft) as tagger,
            ):
                _export(_first([wordnet], "wordnet"), _first([tagger], f"{TAGGER}/{TAGGER}.pickle"), draft)

        require("nltk", "Reading WordNet")
        advice = f"Or run `python -m nltk.downloader wordnet {TAGGER}_eng`, and then this command again."
        first_that_works("NLTK's data", draft, [from_installed_copy, from_conda_forge, from_makers], advice)


def _first(folders: list[Path], *names: str) -> Path:
    for path in (folder / name for name in names for folder in folders):
        if os.access(path, os.R_OK):
            return path
    raise SetupError(f"{names[0]} was not found")


def _export(wordnet: Path, tagger: Path, draft: Path) -> None:
    try:
        (draft / "tagger.json").write_text(json.dumps(_tagger_parts(tagger)), encoding="utf-8")
        (draft / "wordnet.json").write_text(json.dumps(_senses(wordnet, draft)), encoding="utf-8")
    except (FileNotFoundError, LookupError, ValueError, zipfile.BadZipFile, pickle.UnpicklingError) as error:
        raise SetupError(f"{wordnet} or {tagger} is damaged ({error})") from error


def _senses(wordnet: Path, draft: Path) -> dict[str, dict[str, list[int]]]:
    """For each part of speech, the synsets of each word, the commonest first."""
    import nltk
    from nltk.corpus.reader import WordNetCorpusReader

    with tempfile.TemporaryDirectory(dir=draft) as root, warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The multilingual functions")
        # NLTK reads only from its own search path, and only files that no one else can write.
        folder = Path(root) / "corpora" / "wordnet"
        if wordnet.is_dir():
            shutil.copytree(wordnet, folder)
        else:
            shutil.unpack_archive(wordnet, folder.parent)
        for path in Path(root).rglob("*"):
            path.chmod(0o700 if path.is_dir() else 0o600)
        nltk.data.path.insert(0, root)
        try:
            reader = WordNetCorpusReader(nltk.data.find("corpora/wordnet"), None)
            if reader.get_version() != "3.0":
                raise ValueError(f"it is WordNet {reader.get_version()}, not 3.0")
            return {
                pos: {
                    name: list(dict.fromkeys(lemma.synset().offset() for lemma in reader.lemmas(name, pos)))
                    for name in reader.all_lemma_names(pos)
                }
                for pos in "nva"
            }
        finally:
            nltk.data.path.remove(root)


class _DataOnly(pickle.Unpickler):
    """Builds dicts, tuples, sets, strings and numbers, and can call nothing else."""

    def find_class(self, module: str, name: str) -> Any:
        if (module, name) not in (("__builtin__", "set"), ("builtins", "set")):
            raise pickle.UnpicklingError(f"it asks for {module}.{name}, which is more than data")
        return set


def _tagger_parts(tagger: Path) -> list[Any]:
    """The weights, the words that have one tag, and the tags."""
    if tagger.is_dir():
        return [
            json.loads((tagger / f"{TAGGER}_eng.{part}.json").read_bytes())
            for part in ("weights", "tagdict", "classes")
        ]
    with tagger.open("rb") as file:  # the pinned copies are from before NLTK moved the same weights to JSON
        weights, known_words, tags = _DataOnly(file).load()
    return [weights, known_words, sorted(tags)]
