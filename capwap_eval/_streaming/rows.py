"""From records to captions, a row at a time, so that a bad row costs no other."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from typing import Any

from more_itertools import map_reduce

from capwap_eval._base.errors import InputError, errors_about
from capwap_eval._base.ids import ImageId, Spellings, as_image_id, image_key
from capwap_eval._inputs import roles
from capwap_eval._inputs.captions import Caption, CaptionParser, other_roles
from capwap_eval._inputs.columns import CAPTIONS, is_missing
from capwap_eval._inputs.contents import Contents
from capwap_eval._inputs.layouts import layout_of
from capwap_eval._inputs.mix_ups import refuse_token_lists
from capwap_eval._inputs.naming import Names
from capwap_eval._inputs.origin import Origin
from capwap_eval._inputs.reading import Reading
from capwap_eval._inputs.sources import open_source
from capwap_eval._streaming.shards import Chunk

SAMPLE_ROWS = 200


@dataclass(slots=True)
class Item:
    """A caption, with the row that it came from."""

    row: int  # in its chunk
    caption: Caption
    record: dict[str, Any]


class RowReader:
    """The columns get their roles once, from a sample, so that every batch and every worker reads the same ones."""

    def __init__(self, sample: Sequence[dict[str, Any]], names: Collection[str], label: str, reading: Reading) -> None:
        """`names` are all the columns, of which the sample may lack some."""
        filled = _without_gaps(sample[:SAMPLE_ROWS], sample, names)
        with errors_about(label):
            layout = layout_of(filled, CAPTIONS)
        self._unusable = layout and layout.unusable
        usable = [each for each in filled if not (self._unusable and self._unusable(each))]
        source = open_source(usable or filled, CAPTIONS, label, reading)
        with errors_about(label):
            source.value(source.records[0], "caption")  # raises if no column could be it
        self._extra = other_roles(source, is_whole=True)
        self.columns = {*source.keys, *self._extra}
        self.has_ids = source.id_column is not None
        self.origin = replace(source, other_ids=[], ids=None).origin()
        entries = [dict.fromkeys(source.keys)]  # and not the sample, whose pictures would go to every worker
        self._source = replace(source, entries=entries, ids=None, contents=Contents([], ""), spellings=Spellings())

    def items(self, chunk: Chunk, problems: dict[int, str]) -> tuple[list[Item], int]:
        """The captions, and how many of them `extract` has cut. The rows that give none are added to `problems`."""
        parser, found = CaptionParser(self._source, self._extra, is_whole=True), []
        for row, record in enumerate(chunk.records):
            if row in problems:
                continue
            try:
                if self._unusable and (reasons := self._unusable(record)):
                    raise InputError(f"the row is a {reasons[0]}.")
                image_id = self._id_of(record, chunk.start + row)
                key = image_key(image_id)
                found += [Item(row, Caption(key, image_id, *each), record) for each in parser.captions_in(record, row)]
            except InputError as error:
                problems[row] = str(error)
        return found, len(parser.cut)

    def refuse_token_lists(self, items: Sequence[Item]) -> None:
        texts = map_reduce(items, lambda each: each.row, lambda each: each.caption.written)
        refuse_token_lists(self._source, texts.values(), "caption")

    def origin_of(self, items: Sequence[Item]) -> Origin:
        """With the other columns that name these rows' images, through which another input may be matched."""
        keys = [each.caption.key for each in items]
        others = [
            Names(column.name, keys, [roles.name_in(column.get(each.record)) for each in items])
            for column in self._source.other_ids
        ]
        return replace(self.origin, other_names=others)

    def _id_of(self, record: dict[str, Any], position: int) -> ImageId:
        column = self._source.id_column
        if column is None:
            return position
        value = column.get(record)
        if type(value) is int:
            return value
        try:
            return as_image_id(roles.name_in(value) or value)
        except InputError:
            if self._source.ids_give_way:  # the column was only a guess, such as a URL
                return f"row {position}"
            raise


def _without_gaps(
    records: Sequence[dict[str, Any]], sample: Sequence[dict[str, Any]], names: Collection[str]
) -> list[dict[str, Any]]:
    """Roles are told from the first records' values, where a null would hide one. A gap takes a later row's value."""
    usual = dict.fromkeys(names, "")
    for record in reversed(sample):
        usual |= dict.fromkeys(record.keys() - usual.keys(), "") | _present(record)
    return [usual | _present(each) for each in records] or [usual]


def _present(record: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in record.items() if not is_missing(value)}
