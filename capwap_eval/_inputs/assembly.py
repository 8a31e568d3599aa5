"""Join captions with the other inputs into examples, and tell the caller about what does not line up."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any

from capwap_eval._base.errors import InputError, counted, did_you_mean, show, some_of, warn
from capwap_eval._base.images import ImageSource
from capwap_eval._inputs.annotations import SCHEMAS, ByImage, load_annotations, read_annotations
from capwap_eval._inputs.captions import Caption, Captions
from capwap_eval._inputs.columns import simplified
from capwap_eval._inputs.examples import ANNOTATIONS, CORPUS_INPUTS, STANDARD_INPUTS, Example, has_input
from capwap_eval._inputs.fields import load_fields, load_images
from capwap_eval._inputs.reading import Reading
from capwap_eval._inputs.sources import Source

ALWAYS_PRESENT = ("caption", "image_id", *CORPUS_INPUTS)
_ARGUMENTS = {"qa_pairs": "qa_pairs= or --questions", "image": "images= or --images"}


def load_tables(
    given: Mapping[str, Any], wanted: Collection[str], reading: Reading | None = None
) -> dict[str, ByImage]:
    """Read the arguments qa_pairs, references, objects, images and fields into one table for each input."""
    tables = {name: load_annotations(name, given[name], reading) for name in ANNOTATIONS if given.get(name) is not None}
    if given.get("images") is not None and (images := load_images(given["images"], "image" in wanted, reading)):
        tables["image"] = images
    if given.get("fields") is not None:
        tables |= load_fields(given["fields"], wanted, reading)
    return tables


def described(tables: Mapping[str, ByImage]) -> list[dict[str, Any]]:
    """What was read from each input. The fields of one file make one entry."""
    found = {}
    for name, table in tables.items():
        kind = {"qa_pairs": "questions", "image": "images"}.get(name, name if name in SCHEMAS else "fields")
        images = len(set(map(str, table.spellings.values())) if name == "image" else table.values)
        found[kind] = table.origin.described(kind, images)
    return list(found.values())


def check_lines_up(captions: Captions, table: ByImage) -> None:
    if table.length == 0 and captions.length is None:
        return  # an empty list is neither by position nor by id
    if captions.is_batch and table.length is None and captions.length is not None:
        raise InputError(f"{table.label} is by image id. Call the reward with image_ids, one for each caption.")
    if (captions.length is None) != (table.length is None):
        keyed, positional = (captions.label, table.label) if captions.length is None else (table.label, captions.label)
        raise InputError(
            f"{keyed} has image ids, but {positional} has none and would line up by position. "
            "Give every input ids (a mapping, or records with an image_id), name the column that holds them with "
            "--columns image_id=NAME, or make them all plain lists."
        )
    if captions.length != table.length:
        raise InputError(
            f"{captions.label} has {captions.length} entries and {table.label} has {table.length}. "
            "Lists line up by position: give one entry, which may itself be a list, for each caption."
        )


def tables_from_columns(captions: Captions, names: Collection[str], reading: Reading) -> dict[str, ByImage]:
    """Questions, references or objects that the caption records carry themselves, by the caption's position."""
    tables = {}
    for name in names:
        entries = [item.columns.get(name) for item in captions.items]
        if any(entry is not None for entry in entries):
            label = f"the column {captions.origin.columns.get(name, name)!r} of {captions.label}"
            tables[name] = read_annotations(Source(label, SCHEMAS[name], entries, reading=reading))
    return tables


def build_examples(
    captions: Sequence[Caption],
    by_key: Mapping[str, ByImage],
    by_position: Mapping[str, ByImage],
    wanted: Collection[str],
) -> list[Example]:
    field_names = {simplified(name): name for name in (*wanted, "group") if name not in STANDARD_INPUTS}
    columns = set[str]().union(*[each.columns for each in captions if each.columns])
    has_pictures, columns = "image" in columns, columns - set(STANDARD_INPUTS)
    renamed = {name: field_names.get(simplified(name), name) for name in columns}
    found = {name: [table.values.get(caption.key) for caption in captions] for name, table in by_key.items()}
    for name, table in by_position.items():
        found[name] = [table.values.get(str(position)) for position in range(len(captions))]
    fields = [
        {renamed[name]: cell for name, cell in each.columns.items() if name in columns} if columns else {}
        for each in captions
    ]
    for name in [name for name in found if name not in STANDARD_INPUTS]:
        for own, value in zip(fields, found[name], strict=True):
            if value is not None:
                own[name] = value
    images = found.get("image") or [
        ImageSource(each.image_id, each.columns["image"]) if has_pictures and "image" in each.columns else None
        for each in captions
    ]
    texts, ids = [each.text for each in captions], [each.image_id for each in captions]
    annotations = [found.get(name, [None] * len(captions)) for name in ANNOTATIONS]
    return list(map(Example, texts, ids, *annotations, fields, images))


def missing_input(key: str, need: str, examples: Sequence[Example]) -> InputError:
    """The error for a metric whose input was not given at all."""
    names = need.split("|")
    if all(name in STANDARD_INPUTS for name in names):
        arguments = ", or ".join(_ARGUMENTS.get(name, f"{name}= or --{name.replace('_', '-')}") for name in names)
        column = f" If they are a column of the captions, name it: --columns {names[-1]}=NAME." * (names[-1] in SCHEMAS)
        return InputError(
            f"The metric {key!r} needs {' or '.join(names)}, and none were given. Pass {arguments}.{column}"
        )
    known = {name for example in examples for name in example.fields} | set(STANDARD_INPUTS)
    return InputError(
        f"The metric {key!r} needs the field {show(need)}.{did_you_mean(need, known)} "
        f"Add it as a column of the captions, or pass fields={{{need!r}: ...}} or --fields."
    )


def present(examples: Sequence[Example], names: Collection[str]) -> set[str]:
    """Those of the inputs that some example has."""
    return {name for name in names if any(has_input(example, name) for example in examples)}


def check_usable(name: str, table: ByImage, strict: bool) -> None:
    """Refuse an input with nothing usable in it, and name the items that were left out."""
    noun = SCHEMAS[name].noun if name in SCHEMAS else name
    if not table.values:
        reasons = f" ({some_of(table.skipped)})" if table.skipped else ""
        raise InputError(f"{table.label} has no usable {noun}{reasons}. Give at least one, or leave it out.")
    if table.skipped:
        problem = f"{counted(len(table.skipped), noun)} cannot be used: {some_of(table.skipped)}."
        complain(problem, "Those are left out.", "Mend or remove them", strict)


def measure_coverage(
    captions: Captions,
    examples: Sequence[Example],
    inputs: Mapping[str, ByImage | None],
    strict: bool,
    gaps_known: bool,
) -> dict[str, Any]:
    """`inputs` maps a name to its table, or to None where it came with the caption records."""
    captioned = {item.key: item.image_id for item in captions.items}
    empty = [show(example.image_id) for example in examples if example.is_empty]
    counts = {}
    for name, table in inputs.items():
        scored = {item.key for item, example in zip(captions.items, examples, strict=True) if has_input(example, name)}
        label = table.label if table else f"the column {name!r}"
        if not scored and table:
            raise no_overlap(captions, table)
        lacking = [image_id for key, image_id in captioned.items() if key not in scored]
        # A folder of photographs is expected to hold more than is scored.
        spare = (
            [table.spellings[key] for key in table.values if key not in captioned] if table and name != "image" else []
        )
        counts[name] = {
            "images_scored": len(scored),
            "images_lacking": len(lacking),
            "images_without_caption": len(spare),
        }
        if (lacking or spare) and not (gaps_known and table):
            noun = f"{SCHEMAS[name].noun}s" if name in SCHEMAS else repr(name)
            problem = (
                f"{captions.label} covers {counted(len(captioned), 'image')} and "
                f"{label} covers {len(scored) + len(spare):,}: "
                f"{len(lacking):,} with a caption but no {noun}{_such_as(lacking)}, "
                f"{len(spare):,} with {noun} but no caption{_such_as(spare)}."
            )
            complain(
                problem, f"Scores that need {noun} use the {len(scored):,} in both.", "Make the sets match", strict
            )
    if empty:
        number = counted(len(empty), "empty caption")
        warn(f"{captions.label}: {number}, with no letter or digit (image {some_of(empty)}).")
    return {"captions": len(examples), "images": len(captioned), "empty_captions": len(empty), "inputs": counts}


def no_overlap(captions: Captions, table: ByImage) -> InputError:
    return InputError(
        f"No image is in both {captions.label} and {table.label}: the ids look like "
        f"{show(captions.items[0].image_id)} in the first and "
        f"{show(table.spellings[next(iter(table.values))])} in the second. "
        "Check that they are the same split, and use the same ids; --columns image_id=NAME chooses their column."
    )


def _such_as(ids: Sequence[object]) -> str:
    return f" (such as {show(ids[0])})" if ids else ""


def complain(problem: str, outcome: str, fix: str, strict: bool) -> None:
    if strict:
        raise InputError(f"{problem} {fix}, or turn strict off.")
    warn(f"{problem} {outcome}")
