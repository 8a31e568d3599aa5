"""Human captions and object labels: the texts in one entry, and the references that are no descriptions."""

from collections.abc import Mapping
from typing import Any

from capwap_eval._base.errors import InputError, counted, show
from capwap_eval._base.text import are_clean, clean_text, has_words
from capwap_eval._inputs.columns import REFERENCES, as_list, is_missing
from capwap_eval._inputs.extraction import without_tokens
from capwap_eval._inputs.mix_ups import doubt_rival_columns, refuse_token_lists
from capwap_eval._inputs.printed import printed_texts
from capwap_eval._inputs.questions import Skip
from capwap_eval._inputs.sources import Source, without_entries

CANNED = "quality issues are too severe"  # VizWiz's sentence for a picture that cannot be described
_BRACKETS = ("[", "(", "{", "array(", "<")


def references_in(value: Any) -> tuple[str, ...]:
    """The references that one record of another input carries. Blank ones are passed over."""
    source = Source("references", REFERENCES, [])
    return () if is_missing(value) else tuple(references_of(value, source, lambda _: None))


def references_of(entry: Any, source: Source, skip: Skip) -> list[str]:
    value = source.value(entry, "references") if type(entry) is dict else entry
    if type(value) is str and value[:1].isalpha() and not value.startswith("array("):  # nearly every record
        return [clean_text(value, "reference")]
    if type(value) is list and _are_sentences(value) and all(map(has_words, value)):
        stripped = list(map(str.strip, value))
        return stripped if are_clean(stripped) else [clean_text(text, "reference") for text in value]
    texts = []
    for each in _values(value, source, "references"):
        text = clean_text(each, "reference")
        if has_words(text):
            texts.append(text)
        else:
            skip(f"the reference {show(text)} has no words")
    return texts


def objects_of(entry: Any, source: Source, skip: Skip) -> list[str]:
    return [name for each in _values(entry, source, "objects") if (name := clean_text(each, "object's name"))]


def _values(entry: Any, source: Source, role: str, depth: int = 0) -> list[Any]:
    """The texts in a text, a record, a printed list, or lists of those."""
    if type(entry) is dict or (type(entry) is not str and isinstance(entry, Mapping)):  # the last is slow
        entry = source.value(entry, role)
    if isinstance(entry, str):
        items = printed_texts(entry) if entry.lstrip().startswith(_BRACKETS) else None
    elif type(entry) is list and depth == 0 and _are_sentences(entry):
        return entry
    else:
        items = [entry] if isinstance(entry, Mapping) else as_list(entry)
    if items is None or depth > 3:
        return [entry]
    if depth and role == "references" and len(items) > 1 and _are_tokens(items):
        raise InputError(f'the reference {show(items)} is a list of tokens. Join them: " ".join(tokens).')
    return [value for item in items for value in _values(item, source, role, depth + 1)]


def _are_sentences(items: list[Any]) -> bool:
    """A short cut for the usual list, in which nothing is nested or printed."""
    return (
        set(map(type, items)) == {str}
        and "[" not in (joined := "".join(items))
        and "(" not in joined
        and "{" not in joined
    )


def _are_tokens(items: list[Any]) -> bool:
    return all(isinstance(item, str) and " " not in item.strip() and max(item, default="") < "\u0e00" for item in items)


def describing_only(source: Source) -> Source:
    """Without VizWiz's rejected and canned captions, which its own evaluation leaves out too."""
    doubt_rival_columns(source, "references")
    if not {"is_rejected", "is_precanned"} & set(source.keys):
        return source

    def why(record: Mapping[Any, Any]) -> list[str]:
        is_canned = _is_true(record.get("is_precanned")) or CANNED in str(source.value(record, "references")).lower()
        return ["canned caption"] * is_canned + ["rejected caption"] * _is_true(record.get("is_rejected"))

    return without_entries(source, why, refuse_if_strict=False)


def _is_true(flag: Any) -> bool:
    return str(flag).strip().lower() in ("true", "1", "1.0")


def tidy_references(source: Source, collected: dict[str, list[str]]) -> None:
    """Refuse lists of tokens. References that were marked up for training lose <start> and <end>, as captions do."""
    refuse_token_lists(source, collected.values(), "reference")
    if not source.reading.extraction.drops_tokens:
        return
    changed = 0
    for key, texts in collected.items():
        if "<" in (joined := "".join(texts)) or "seq" in joined or "[" in joined:
            bare = [clean_text(without_tokens(text), "reference") or text for text in texts]
            changed += sum(new != old for new, old in zip(bare, texts, strict=True))
            collected[key] = bare
    if changed:
        source.notes.append(note := f"template tokens dropped from {counted(changed, 'reference')}")
        advice = 'To keep them, pass extract="none" or --extract none.'
        source.reading.warn_once(f"{source.label}: tokens", f"{source.label}: {note}. {advice}")
