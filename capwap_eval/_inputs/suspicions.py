"""Signs, once captions have met their references, that a score would not mean what it seems to."""

from collections import Counter
from collections.abc import Collection, Sequence

from capwap_eval._base.errors import counted, show, warn
from capwap_eval._inputs.captions import Captions, LetterCache
from capwap_eval._inputs.examples import Example
from capwap_eval._inputs.extraction import MARKDOWN
from capwap_eval._inputs.reading import Reading
from capwap_eval._inputs.references import CANNED

FEWEST_IMAGES = 3  # fewer may be someone's trial; but two suffice where a column or a file could be the wrong one
SAMPLE_SIZE = 100


def warn_of_mix_ups(captions: Captions, examples: Sequence[Example], needs: Collection[str], reading: Reading) -> None:
    """`needs` holds those of the metrics. A list that was made in Python may repeat a text on purpose."""
    is_listed = captions.length is not None and not captions.origin.file and not captions.origin.columns
    texts = {item.text for item in captions.items}
    images = len({item.key for item in captions.items})
    column = captions.origin.columns.get("caption")
    if (
        not is_listed
        and len(texts) == 1
        and images >= FEWEST_IMAGES - bool(column or captions.origin.file)
        and (text := texts.pop())
    ):
        advice = f" If the column {show(column)} is the prompt, name the captions' with --columns caption=NAME."
        warn(f"{captions.label}: all {len(captions.items):,} captions are {show(text)}.{advice * bool(column)}")
    if "references" in needs:
        sample = [each for each in examples[:: 1 + len(examples) // SAMPLE_SIZE] if each.references]
        if len({each.image_id for each in sample}) >= FEWEST_IMAGES - bool(captions.origin.file):
            _warn_of_leaks(captions, sample)
            _warn_of_placeholder(sample, bool(captions.origin.file))
        warn_of_markdown(captions, reading)


def _warn_of_leaks(captions: Captions, sample: Sequence[Example]) -> None:
    letters = LetterCache()
    equal = sum(letters[each.caption] in map(letters.__getitem__, each.references or ()) for each in sample)
    if equal * 2 > len(sample):
        warn(
            f"{captions.label}: most captions equal one of their own references ({equal:,} of the {len(sample):,} that "
            "were checked), which flatters every score. Check that the model's column is the one scored (--columns "
            "caption=NAME), and that the references leave it out."
        )


def _warn_of_placeholder(sample: Sequence[Example], is_from_file: bool) -> None:
    """In Python, many captions may be held against the same references on purpose."""
    by_image = {each.image_id: set(each.references or ()) for each in sample}
    [(text, number)] = Counter(text for texts in by_image.values() for text in texts).most_common(1)
    if number >= 10 and number * 5 > len(by_image) and (is_from_file or CANNED in text.lower()):
        warn(
            f"{number:,} of {len(by_image):,} images that were checked have the reference {show(text)}. If it is a "
            "placeholder or a prompt, remove it, or name the right column with --columns references=NAME."
        )


def warn_of_markdown(captions: Captions, reading: Reading) -> None:
    if reading.extraction.rule != "auto" or not _may_be_marked(" ".join([item.written for item in captions.items])):
        return
    if marked := sum(1 for item in captions.items if _may_be_marked(item.written) and MARKDOWN.search(item.written)):
        reading.warn_once(
            f"{captions.label}: Markdown",
            f"{captions.label} has Markdown in {counted(marked, 'caption')}. As in pycocoevalcap, n-gram metrics count "
            'its marks as words. To drop them, pass extract="plain" or --extract plain.',
        )


def _may_be_marked(text: str) -> bool:
    return "\n" in text or "*" in text or "#" in text or "](" in text
