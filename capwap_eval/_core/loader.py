"""For programs, such as trainers, that read several inputs and join them with pictures of their own."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import replace
from typing import Any, Literal

from capwap_eval._base.disk import is_path
from capwap_eval._base.errors import InputError, chosen_from, counted
from capwap_eval._base.ids import ImageId, image_keys
from capwap_eval._base.images import ImageSource
from capwap_eval._inputs.annotations import ByImage, load_annotations, read_annotations
from capwap_eval._inputs.assembly import check_usable
from capwap_eval._inputs.captions import CUT, Caption, Captions
from capwap_eval._inputs.columns import QUESTIONS, REFERENCES, as_list
from capwap_eval._inputs.examples import STANDARD_INPUTS
from capwap_eval._inputs.extraction import Extract
from capwap_eval._inputs.fields import load_fields, load_pictures
from capwap_eval._inputs.linking import link
from capwap_eval._inputs.mix_ups import doubt_rival_columns
from capwap_eval._inputs.origin import Origin
from capwap_eval._inputs.printed import printed_texts
from capwap_eval._inputs.reading import Reading
from capwap_eval._inputs.roles import named_column
from capwap_eval._inputs.sources import Input, open_source

_ROLES = {
    "captions": ("caption", "references"),
    "qa_pairs": ("question", "answers", "choices"),
    "objects": ("objects",),
    "fields": (),
}


class Loader:
    """Reads inputs that have image ids, all under one `columns` and one `extract`, which are as in `score`.

    >>> loader = Loader(columns={"caption": "reply"})
    >>> loader.load("captions", [{"file_name": "photos/dog.jpg", "reply": "A dog."}])
    {'photos/dog.jpg': ('A dog.',)}
    >>> loader.link(["photos/dog.jpg"], ["cat", "dog"])
    {'photos/dog.jpg': 'dog'}
    """

    def __init__(self, *, columns: Mapping[str, str] | None = None, extract: Extract | None = "auto") -> None:
        self._reading = Reading.checked(columns, extract)
        self._roles: set[str] = set()  # of the inputs that have been read
        self._names: dict[object, ByImage] = {}  # how each file of captions names its images

    def load(
        self, kind: Literal["captions", "qa_pairs", "objects", "fields"], data: Input, names: Collection[str] = ()
    ) -> dict[ImageId, Any]:
        """Read one `kind` of input from `data`, by image id as it was written.

        Captions may be people's or a model's, and are cut by `extract`. Of fields, those with these `names` are read.
        """
        names = set(names) - set(STANDARD_INPUTS)
        self._roles |= {"image_id", *_ROLES[chosen_from(_ROLES, kind, "kind of input")], *names}
        if kind == "fields":
            found: dict[ImageId, dict[str, Any]] = {}
            for name, table in load_fields(data, names, self._reading).items():
                for image_id, value in _by_id(table).items() if name in names else ():
                    found.setdefault(image_id, {})[name] = value
            return found
        table = self._captions(data) if kind == "captions" else load_annotations(kind, data, self._reading)
        by_id = _by_id(table)
        check_usable("references" if kind == "captions" else kind, table, strict=False)
        return by_id

    def pictures(self, images: Input) -> dict[str, ImageSource]:
        """List the pictures of `images`, a folder or a table, by name. Each is unread, and has an `image_id`."""
        return load_pictures(images, self._reading)

    def cut(self, outputs: Iterable[str], label: str = "captions") -> list[str]:
        """Cut each of a model's `outputs` down to its caption. A warning counts, under `label`, what "auto" drops."""
        found = list(map(self._reading.extraction.cut, outputs))
        self._warn_of_cuts(sum(was_cut for _, was_cut in found), label)
        return [text for text, _ in found]

    def link(
        self, ids: Iterable[ImageId], images: Iterable[ImageId], guide: Input | None = None, *, are_files: bool = True
    ) -> dict[ImageId, ImageId]:
        """Find which of the `images` each of the `ids` names, as `score` would. An id that names none is left out.

        `guide` is an input of captions or questions, whose own table of ids and file names is used if it has one.
        `are_files` says that the `images` are the names of files, though they may lack their extensions.
        """
        ids, images = list(ids), list(images)
        names = dict(zip(image_keys(images), images, strict=True))
        tables = {"image": ByImage("the images", dict(names), names, None, origin=Origin(has_file_names=are_files))}
        if guide is not None:
            tables["references"] = self._names_in(guide)
        items = [Caption(key, image_id, "", "", {}) for key, image_id in zip(image_keys(ids), ids, strict=True)]
        [linked], tables = link([Captions("the input", items, None)], tables, self._reading)
        found = tables["image"].values
        return {item.image_id: found[item.key] for item in linked.items if item.key in found}

    def check_columns(self, fields: Collection[str] = ()) -> None:
        """Raise `InputError` for a column that none of the inputs has had. `fields` are further roles to allow."""
        self._reading.check_columns({*fields, *self._roles}, self._roles)

    def _captions(self, data: Input) -> ByImage:
        """Read as references are, but cut before they are cleaned, since a pattern may need their line breaks."""
        source, cuts = open_source(data, REFERENCES, None, self._reading), []

        def cut(value: Any) -> Any:
            items = printed_texts(value) if isinstance(value, str) else as_list(value)
            if items is not None or not isinstance(value, str):
                return value if items is None else list(map(cut, items))
            text, was_cut = self._reading.extraction.cut(value)
            cuts.append(was_cut)
            return text

        if "references" not in source.chosen and "caption" in self._reading.columns:
            named = named_column(source.records, source.keys, "caption", self._reading.columns["caption"])
            source.chosen |= {"references": named} if named else {}
        doubt_rival_columns(source, "references")
        if column := source.column_for("references"):
            uncut = replace(source, chosen=dict(source.chosen))
            source.chosen["references"] = replace(column, get=lambda record: cut(uncut.value(record, "references")))
        else:
            source.entries = list(map(cut, source.entries))
        table = read_annotations(replace(source, ids_give_way=False))
        self._warn_of_cuts(sum(cuts), source.label)
        if is_path(data):
            self._names[data] = replace(table, values={})
        return table

    def _names_in(self, data: Input) -> ByImage:
        self._roles.add("image_id")
        if is_path(data) and data in self._names:
            return self._names[data]
        try:
            source = open_source(data, REFERENCES, None, self._reading)
        except InputError:
            source = open_source(data, QUESTIONS, None, self._reading)
        spellings = {key: image_id for key, image_id, _ in source.parse(lambda entry, index: None)}
        return ByImage(source.label, {}, spellings, None, origin=source.origin())

    def _warn_of_cuts(self, number: int, label: str) -> None:
        if number:
            dropped = f"{CUT} were dropped from {counted(number, 'caption')}"
            self._reading.warn_once(f"{label}: cut", f'{label}: {dropped}. To keep them, set extract to "none".')


def _by_id(table: ByImage) -> dict[ImageId, Any]:
    if table.length is not None or not table.values:
        raise InputError(f"{table.label} has nothing usable by image id. Give records that each have an image_id.")
    return {table.spellings[key]: value for key, value in table.values.items()}
