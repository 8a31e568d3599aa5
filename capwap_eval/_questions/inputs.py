"""What questions are written about, the examples that steer them, and the file that they may replace."""

from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from capwap_eval._base.decoding import read_text
from capwap_eval._base.errors import InputError, counted, errors_about, warn
from capwap_eval._base.records import format_of
from capwap_eval._base.text import clean_text
from capwap_eval._captioning.captioning import sampled_names
from capwap_eval._inputs import assembly
from capwap_eval._inputs.columns import QUESTIONS, Schema
from capwap_eval._inputs.fields import load_pictures
from capwap_eval._inputs.linking import link
from capwap_eval._inputs.reading import Reading
from capwap_eval._inputs.sampling import sample_of
from capwap_eval._inputs.sources import open_source
from capwap_eval._inputs.unreadable import PictureCheck, report_unreadable
from capwap_eval._questions.drafts import Subject

_EXAMPLES = Schema("examples", "question", ("question",), {"question": QUESTIONS.names["question"]})
_WRITTEN = Schema("questions", "question", ("model_written",), {"model_written": ("model_written",)})


def load_subjects(images: str | None, references: Any, limit: int | None, reading: Reading) -> list[Subject]:
    if references is not None:
        subjects = _described(images, references, limit, reading)
    elif images is not None:
        pictures = load_pictures(images, reading)
        subjects = [Subject(pictures[name].image_id, pictures[name]) for name in sampled_names(pictures, limit)]
    else:
        raise InputError("There is nothing to write questions about. Name a folder of pictures, or give --references.")
    faults = PictureCheck().faults([each.picture for each in subjects])
    report_unreadable(faults, len(faults) == len(subjects), "They get no question.", reading)
    return sorted((each for each in subjects if each.picture not in faults), key=lambda each: str(each.image_id))


def _described(images: str | None, references: Any, limit: int | None, reading: Reading) -> list[Subject]:
    given = assembly.load_tables({"references": references, "images": images}, ["image"], reading)
    assembly.check_usable("references", given["references"], reading.strict)
    if given["references"].length is not None or not given["references"].values:
        raise InputError(f"{given['references'].label} has no references with image ids. Add a column image_id.")
    _, tables = link([], given, reading)
    texts, pictures = tables["references"], tables["image"].values if "image" in tables else {}
    keys = {key for key in texts.values if images is None or key in pictures}
    if not keys:
        raise InputError(f"No image of {texts.label} has a picture in {images}. Name the pictures by their image ids.")
    if lacking := len(texts.values) - len(keys):
        warn(f"{images} has no picture for {counted(lacking, 'image')} of {texts.label}. They get no question.")
    chosen = sample_of(keys, limit or len(keys))
    return [Subject(texts.spellings[key], pictures.get(key), texts.values[key]) for key in chosen]


def load_examples(path: Path) -> tuple[str, ...]:
    """Lines of text, or a file of questions, which need no answers or ids."""
    if format_of(path):
        source = open_source(path, _EXAMPLES)
        found = [source.value(each, "question") if isinstance(each, Mapping) else each for each in source.entries]
    else:
        found = list(read_text(path).splitlines())
    with errors_about(path):
        texts = [clean_text(each, "question") for each in found if isinstance(each, str) and each.strip()]
    if not texts:
        raise InputError(f"{path} has no example question. Write one on each line, or give a column question.")
    return tuple(dict.fromkeys(texts))


def check_replaceable(path: Path) -> None:
    """People's own questions are never written over."""
    if not path.is_file() or not path.stat().st_size:
        return
    with suppress(InputError):
        if all(isinstance(each, Mapping) and each.get("model_written") for each in open_source(path, _WRITTEN).entries):
            return
    raise InputError(f"{path} holds something other than this command's questions. Choose another --out, or delete it.")
