"""Caption the pictures that a file of captions still lacks."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from capwap_eval._base.errors import InputError, counted, show, some_of, warn
from capwap_eval._base.ids import image_key
from capwap_eval._base.images import ImageSource, UnreadableImageError
from capwap_eval._base.progress import announce, progress
from capwap_eval._captioning.output import Output, Record, opened
from capwap_eval._inputs.fields import load_pictures
from capwap_eval._inputs.reading import Reading
from capwap_eval._inputs.sampling import check_limit, sample_of
from capwap_eval._inputs.unreadable import PictureCheck, report_unreadable
from capwap_eval._models.chat.model import ChatModel
from capwap_eval._models.chat.protocol import Prompt

DEFAULT_PROMPT = "Describe this image in detail, in one paragraph of plain sentences. Say only what can be seen."
DEFAULT_MAX_TOKENS = 512

Pictures = Mapping[str, ImageSource]  # by name, each with the id that its caption gets


def caption(
    images: str, model: ChatModel, out: Path, prompt: str, max_tokens: int, limit: int | None, strict: bool
) -> tuple[int, int]:
    """Returns how many captions `out` has, and how many of them are new."""
    if not prompt.strip():
        raise InputError("--prompt is empty. Say what the model should write, or leave it out.")
    if max_tokens < 1:
        raise InputError(f"--max-tokens is {max_tokens}. Give 1 or more.")
    check_limit(limit)
    reading = Reading.checked(strict=strict)
    pictures = load_pictures(images, reading)
    with opened(out) as output:
        output.check_written_by({"prompt": prompt})
        unchanged = _unchanged(pictures, output, images)
        chosen = sampled_names(pictures, limit)
        wanted = [name for name in chosen if name not in unchanged or _is_unfinished(output.records[name], max_tokens)]
        faults = PictureCheck().faults([pictures[name] for name in wanted])
        report_unreadable(faults, len(faults) == len(chosen), "They get no caption.", reading)
        new = [pictures[name] for name in wanted if pictures[name] not in faults]
        _write(new, model, output, prompt, max_tokens)
        # A new file may have made another's plain name ambiguous.
        named = [output.records[x] | {"image_id": pictures[x].image_id} for x in pictures if x in output.records]
        orphans = [record for name, record in output.records.items() if name not in pictures]
        output.finish(named + orphans)
    _warn_of_flaws(named, orphans, images)
    return len(output.records), len(new)


def sampled_names(pictures: Pictures, limit: int | None) -> list[str]:
    """The same as `score` takes."""
    keys = {name: image_key(each.image_id) for name, each in pictures.items()}
    keys = keys if len(set(keys.values())) == len(keys) else {x: str(pictures[x].image_id) for x in keys}
    kept = sample_of(set(keys.values()), limit or len(keys))
    return [name for name, key in keys.items() if key in kept]


def _unchanged(pictures: Pictures, output: Output, images: str) -> set[str]:
    """The names of the pictures that have a caption, and are the same as when it was written."""
    known = [name for name in pictures if name in output.records]
    same = set()
    with progress(len(known), "Comparing pictures", "picture") as bar:
        for name in known:
            with suppress(UnreadableImageError):
                if _hash_of(pictures[name]) == output.records[name]["picture_hash"]:
                    same.add(name)
            bar.update()
    if output.records and not same:
        raise InputError(f"{output.path} has captions of other pictures than those of {images}. Choose another --out.")
    if changed := [show(name) for name in known if name not in same]:
        warn(f"{counted(len(changed), 'picture')} changed after being captioned: {some_of(changed)}.")
    return same


def _hash_of(picture: ImageSource) -> str:
    return picture.digest()[:16]


def _is_unfinished(record: Record, max_tokens: int) -> bool:
    return not record["caption"] or (record.get("cut_at") or max_tokens) < max_tokens


def _write(pictures: Sequence[ImageSource], model: ChatModel, output: Output, prompt: str, max_tokens: int) -> None:
    model.check_sees_pictures()
    author = {name: model.signature.get(name) for name in ("model", "revision")} | {"prompt": prompt}
    output.check_written_by(author)
    if output.records and pictures:
        announce(f"Adding to the {counted(len(output.records), 'caption')} written earlier.")
    with output.adding() as add:
        try:
            for index, reply in model._replies([Prompt(prompt, each) for each in pictures], max_tokens):
                picture = pictures[index]
                about = {"picture_hash": _hash_of(picture), "cut_at": max_tokens if reply.is_cut else None}
                add({"image_id": picture.image_id, "caption": reply.text, **author, **about})
        except BaseException:
            if output.journal.stat().st_size:
                announce(f"The captions so far are in {output.journal}. Run the same command again to go on.")
            raise


def _warn_of_flaws(records: Sequence[Record], orphans: Sequence[Record], images: str) -> None:
    def listed(found: Sequence[Record]) -> str:
        return f"{counted(len(found), 'caption')} (image {some_of([show(each['image_id']) for each in found])})"

    if cut := [each for each in records if each.get("cut_at")]:
        warn(f"The limit on tokens cut {listed(cut)}. To finish just those, run again with a higher --max-tokens.")
    if empty := [each for each in records if not each["caption"]]:
        warn(f"The model wrote nothing for {listed(empty)}. It may have refused, or spent its tokens on reasoning.")
    if orphans:
        warn(f"{images} no longer has the picture of {listed(orphans)}. Such captions are kept.")
