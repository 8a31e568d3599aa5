"""The public sets of human ratings: their files and their protocols."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path, PurePosixPath
from statistics import fmean
from typing import Any

from more_itertools import map_reduce

from capwap_eval._agreement.rated import Rated, RatedSet, numbers_in, rated, references_without
from capwap_eval._base.decoding import read_text
from capwap_eval._base.disk import user_path
from capwap_eval._base.errors import InputError, show
from capwap_eval._base.ids import ImageId, as_image_id, image_key
from capwap_eval._base.parsing import read_document
from capwap_eval._base.text import clean_text
from capwap_eval._inputs.captions import LetterCache
from capwap_eval._inputs.columns import Schema
from capwap_eval._inputs.origin import Origin
from capwap_eval._inputs.questions import group_name
from capwap_eval._inputs.references import references_in
from capwap_eval._inputs.sources import open_source

_FLICKR8K_CAPTIONS = "Flickr8k.token.txt"
RAIRL_LONGEST = 20

_THUMB_RATINGS = {"total": "human_score", "precision": "P", "recall": "R"}
_IIW = ("comprehensiveness", "specificity", "hallucination", "tldr", "human_like")
_CONTEXT = ("overall", "reconstructivity", "relevance", "irrelevance", "imgfit")
_QUESTIONS = "questions.jsonl"


@dataclass(frozen=True)
class NamedSet:
    title: str
    files: tuple[str, ...]
    read: Callable[..., RatedSet]  # takes the files and a protocol
    protocols: tuple[str, ...] = ("standard",)

    def load(self, name: str, folder: Any, protocol: str) -> RatedSet:
        wanted = " and ".join(self.files)
        if folder is None:
            raise InputError(f"{name} needs its files. Pass data= or --data with the folder that holds {wanted}.")
        paths = []
        for file in self.files:
            found = [path for each in (file, f"{file}.gz") if (path := user_path(folder) / each).is_file()]
            if not found:
                raise InputError(f"There is no {file} in {folder}. Give the folder that holds {wanted}.")
            paths.append(found[0])
        origin = Origin(", ".join(path.name for path in paths), self.title)
        return replace(self.read(*paths, protocol), name=name, title=self.title, is_named=True, origin=origin)


def _expert(captions: Path, judgements: Path, protocol: str) -> RatedSet:
    """Flickr8k's two sets (Hodosh et al. 2013) follow the protocols of Hessel et al. 2021."""
    items = _judged(captions, judgements, slice(2, 5))
    kept = [item for item in items if item.caption.text not in (item.references or ())]
    note = f"{len(items) - len(kept):,} pairs whose caption is one of the image's references were dropped."
    return RatedSet(kept, ("rating",), "kendall_c", [note])


def _crowdflower(captions: Path, judgements: Path, protocol: str) -> RatedSet:
    items = _judged(captions, judgements, slice(2, 3))  # the share of yes
    judged = {(item.caption.key, item.caption.text) for item in items}
    for item in items:
        item.references = tuple(text for text in item.references or () if (item.caption.key, text) not in judged)
    note = "A reference that was rated for its own image is left out of that image's references."
    return RatedSet(items, ("rating",), "kendall_b", [note])


def _judged(captions: Path, judgements: Path, ratings: slice) -> list[Rated]:
    layout = "a caption's name, such as 1.jpg#0, and its text"
    texts = dict(_lines(captions, 2, layout, lambda name, text: (name, clean_text(text, "caption"))))
    references = map_reduce(texts, lambda name: name.rpartition("#")[0], texts.__getitem__, tuple)

    def parse(*cells: str) -> Rated:
        image, name = cells[:2]
        if image not in references or name not in texts:
            unknown = name if image in references else image
            raise InputError(f"{show(unknown)} is not in {captions}. Use the files of one release, whole.")
        return rated(image, texts[name], references[image], {"rating": cells[ratings]})

    return list(_lines(judgements, 5, "an image, a caption's name and three numbers", parse))


def _lines(path: Path, width: int, layout: str, parse: Callable[..., Any]) -> Iterator[Any]:
    """What `parse` makes of each line's cells."""
    for number, line in enumerate(read_text(path).replace("\r\n", "\n").replace("\r", "\n").split("\n"), start=1):
        if cells := line.strip().split(maxsplit=width - 1):
            try:
                if len(cells) != width:
                    raise InputError(f"{show(line)} is not {layout}. Mend or remove the line.")
                yield parse(*cells)
            except InputError as error:
                raise InputError(f"{path}, line {number}: {error}") from None


def _records(data: Any, keys: tuple[str, ...], parse: Callable[..., list[Any]], label: str | None = None) -> list[Any]:
    """What `parse` makes of each record's values for these keys, of which the first is the image's id."""
    names = {"image_id": keys[:1], **{key: (key,) for key in keys[1:]}}
    source = open_source(data, Schema("ratings", "record", keys[1:], names), label)
    if source.ids is None:
        raise InputError(f"{source.label} has no records with the keys {', '.join(keys)}. Give the set's own file.")
    parsed = source.parse(
        lambda entry, _: parse(
            as_image_id(source.value(entry, "image_id")), *(source.value(entry, k) for k in keys[1:])
        )
    )
    return [each for _, _, found in parsed for each in found]


def _without(left_out: list[Rated], rivals: list[Rated]) -> list[Rated]:
    """The rivals, none of which keeps these captions as references, so that all are held to the same ones."""
    letters = LetterCache()
    for item in rivals:
        item.references = references_without(item, left_out, letters)
    return rivals


def _composite(path: Path, protocol: str) -> RatedSet:
    ratings = ("correctness", "thoroughness")

    def parse(image: ImageId, source: Any, references: Any, candidates: Any) -> list[Rated]:
        keys = {"caption", *ratings}
        if not isinstance(candidates, list) or not all(isinstance(c, Mapping) and keys <= c.keys() for c in candidates):
            raise InputError("each of the candidates needs a caption, a correctness and a thoroughness. Add them.")
        texts = references_in(references)
        items = [
            rated(image, each["caption"], texts, {name: each[name] for name in ratings}, group_name(source))
            for each in candidates[:3]
        ]
        return _without(items[:1], items)

    items = _records(path, ("image", "source", "references", "candidates"), parse)
    notes = ["The first three captions of each image. The first, a person's, is left out of the image's references."]
    if protocol == "standard":
        return RatedSet(items, ratings, "kendall_c", notes)
    kept = [item for item in items if len(item.caption.text.split()) <= RAIRL_LONGEST]
    notes.append(f"{len(items) - len(kept):,} captions of more than {RAIRL_LONGEST} words were dropped.")
    return RatedSet(kept, ratings, "pearson", notes)


def _pascal(path: Path, protocol: str) -> RatedSet:
    def parse(image: ImageId, captions: Any, label: Any, references: Any) -> list[Rated]:
        if not isinstance(captions, list) or len(captions) != 2 or label not in (0, 1):
            raise InputError("a pair needs two captions and a label of 0 or 1, for the preferred one. Mend it.")
        name, texts = PurePosixPath(str(image)).name, references_in(references)
        pair = [rated(name, text, texts, {"preference": int(index == label)}) for index, text in enumerate(captions)]
        return _without(pair, pair)

    document = read_document(path)
    if not isinstance(document, dict) or not all(isinstance(pairs, list) for pairs in document.values()):
        raise InputError(f"{path} must map HC, HI, HM and MM to their lists of pairs. Give the set's own file.")
    items = []
    for kind, pairs in sorted(document.items()):
        for item in _records(pairs, ("image", "captions", "label", "references"), parse, f"{path}, {kind}"):
            item.group = kind
            items.append(item)
    note = "A tie counts as half, and the kinds of pair weigh the same. A pair's captions are not among its references."
    return RatedSet(items, ("preference",), "accuracy", [note])


def _thumb(judgements: Path, references: Path, protocol: str) -> RatedSet:
    known = dict(
        _records(references, ("seg_id", "refs"), lambda image, texts: [(image_key(image), references_in(texts))])
    )

    def parse(image: ImageId, system: Any, caption: Any, *numbers: Any) -> list[Rated]:
        if image_key(image) not in known:
            raise InputError(f"{show(image)} has no references in {references}. Use the files of one release, whole.")
        ratings = dict(zip(_THUMB_RATINGS, numbers, strict=True))
        return [rated(image, caption, known[image_key(image)], ratings, group_name(system))]

    items = _records(judgements, ("image", "SYS", "hyp", *_THUMB_RATINGS.values()), parse)
    kept = [item for item in items if protocol == "with-human" or item.group != "Human"]
    note = f"{'With' if protocol == 'with-human' else 'Without'} the captions that people wrote."
    return RatedSet(kept, tuple(_THUMB_RATINGS), "pearson", [note])


def _iiw(path: Path, protocol: str) -> RatedSet:
    """ImageInWords (Garg et al. 2024), with the questions of Lee et al. 2025 if their file is beside it."""

    def parse(image: ImageId, subset: Any, first: Any, second: Any, ratings: Any) -> list[Rated]:
        leads = {name: numbers_in(ratings.get(name) if isinstance(ratings, Mapping) else None, name) for name in _IIW}
        if not all(leads.values()):
            raise InputError(f"a pair needs ratings of {', '.join(_IIW)}. Add them.")
        lags = {name: [-each for each in numbers] for name, numbers in leads.items()}
        return [rated(image, text, None, own, group_name(subset)) for text, own in ((first, leads), (second, lags))]

    items, questions = _records(path, ("image_id", "subset", "a", "b", "ratings"), parse), path.with_name(_QUESTIONS)
    note = "A row is a pair: the first description's lead in score, against its lead in people's rating."
    inputs = {"qa_pairs": questions} if questions.is_file() else {}
    return RatedSet(items, _IIW, "pearson", [note], is_graded_pairs=True, inputs=inputs)


def _context_matters(path: Path, protocol: str) -> RatedSet:
    """The descriptions that blind and low-vision people rated (Kreiss et al. 2022)."""

    def parse(image: ImageId, caption: Any, raters: Any) -> list[Rated]:
        if not isinstance(raters, list) or not all(isinstance(each, Mapping) for each in raters):
            raise InputError("blv must list each rater's numbers by name. Give the set's own file.")
        numbers = {name: numbers_in([each.get(name) for each in raters], name) for name in _CONTEXT}
        means = {name: [fmean(each)] if each else [] for name, each in numbers.items()}
        return [rated(image, caption, None, means)] if raters else []

    items, pictures = _records(path, ("image_id", "caption", "blv"), parse), path.with_name("images")
    note = "A row is a description, with the mean of its blind and low-vision raters."
    return RatedSet(items, _CONTEXT, "pearson", [note], inputs={"images": pictures} if pictures.is_dir() else {})


NAMED_SETS = {
    "flickr8k-expert": NamedSet("Flickr8k-Expert", (_FLICKR8K_CAPTIONS, "ExpertAnnotations.txt"), _expert),
    "flickr8k-cf": NamedSet("Flickr8k-CF", (_FLICKR8K_CAPTIONS, "CrowdFlowerAnnotations.txt"), _crowdflower),
    "composite": NamedSet("COMPOSITE", ("composite.jsonl",), _composite, ("standard", "rairl")),
    "pascal-50s": NamedSet("PASCAL-50S", ("pascal_50s.json",), _pascal),
    "thumb": NamedSet(
        "THumB", ("mscoco_THumB-1.0.jsonl", "mscoco_references.json"), _thumb, ("standard", "with-human")
    ),
    "iiw": NamedSet("ImageInWords", ("pairs.jsonl",), _iiw),
    "context-matters": NamedSet("Context Matters", ("descriptions.jsonl",), _context_matters),
}
