"""Count what the captions and the other inputs have in common, and tell the caller about the rest."""

from collections.abc import Mapping, Sequence
from typing import Any

from capwap_eval._base.errors import InputError, counted, show, some_of, warn
from capwap_eval._inputs.annotations import SCHEMAS, ByImage
from capwap_eval._inputs.captions import Captions
from capwap_eval._inputs.examples import Example, has_input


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
        "Check that they are the same split, and use the same ids."
    )


def _such_as(ids: Sequence[object]) -> str:
    return f" (such as {show(ids[0])})" if ids else ""


def complain(problem: str, outcome: str, fix: str, strict: bool) -> None:
    if strict:
        raise InputError(f"{problem} {fix}, or turn strict off.")
    warn(f"{problem} {outcome}")
