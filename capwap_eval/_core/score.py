"""Score one system's captions."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from capwap_eval._base.collector import collector_paused
from capwap_eval._core.caption_set import CaptionSet
from capwap_eval._core.chat_models import JudgeChoice
from capwap_eval._core.evaluator import Evaluator, Settings
from capwap_eval._core.selection import Metrics, default_metrics, inputs_of, load_metrics, with_questions_read
from capwap_eval._inputs.captions import load_some_captions
from capwap_eval._inputs.extraction import Extract
from capwap_eval._inputs.reading import Reading
from capwap_eval._inputs.sampling import check_limit
from capwap_eval._inputs.sources import Input
from capwap_eval._inputs.suspicions import warn_of_mix_ups
from capwap_eval._models.hardware import Device
from capwap_eval._models.reader.loading import ReaderChoice
from capwap_eval._report.report import Report


def score(
    captions: Input,
    qa_pairs: Input | None = None,
    *,
    references: Input | None = None,
    objects: Input | None = None,
    images: Input | None = None,
    train_captions: Input | None = None,
    fields: Input | None = None,
    metrics: Metrics | None = None,
    reader: ReaderChoice | None = None,
    judge: JudgeChoice | None = None,
    max_requests: int | None = None,
    device: Device | None = None,
    precision: str = "fp32",
    strict: bool = False,
    columns: Mapping[str, str] | None = None,
    extract: Extract | None = "auto",
    limit: int | None = None,
) -> Report:
    """Score captions against questions, references, object labels or their images.

    The result maps each metric to its score, and has confidence intervals, per-caption scores and evidence.
    An `Input` is the path of a JSON, JSON Lines, CSV, TSV, Parquet, Excel or text file, or of a folder or a pattern of
    them; a mapping by image id; records that each have an `image_id` (a list of dicts, a data frame or a dataset); or a
    list that lines up with a list of captions.

    Args:
        captions: One or more captions for each image. A record's other columns are passed to metrics as fields.
        qa_pairs: Each image's questions, as `{"question": ..., "answers": [...]}` or `(question, answers)`. With
            "choices", the answer is a choice's text, its letter or its position.
        references: Each image's human captions. They replace a `references` column of the captions.
        objects: The names of the objects in each image.
        images: A folder of pictures that are named by image id, or a mapping to paths, PIL images or arrays.
        train_captions: The captions that the system was trained on, for `novel_sentences`.
        fields: Further values for each image, as `{name: input}` or as records. `group` breaks the scores down.
        metrics: A name such as "cider:idf=coco", a preset, a function or a `Metric`; a list of those; or a mapping
            from column names to them. The default is what the inputs allow without further set-up. The metrics
            that look at the pictures are defaults only with nothing else to score against, or with a `judge`.
        reader: The model that answers questions: a hub name, a folder, a server as for `judge`, or a `Reader`. The
            default is deepset/roberta-base-squad2, and google/flan-t5-base for `qa_accuracy`.
        judge: The vision-language model that checks claims: a hub name, a folder, or an OpenAI-compatible server as
            "http://127.0.0.1:8000/v1#name". The default is HuggingFaceTB/SmolVLM-500M-Instruct.
        max_requests: The most requests that the run may send to a served model.
        device: "cpu", "cuda", "cuda:N" or "mps". The default is a CUDA GPU where there is one.
        precision: "fp32"; or "fast", which runs the reader and the other small models in 8 bits on a CPU; or "bf16" or
            "fp16", for the reader alone. All but the first change a few answers, and show in the signature.
        strict: Raise, and do not just warn, where inputs cover different images, hold unusable items or are ambiguous.
        columns: Which column plays which role, in every input that has it, as in {"caption": "prediction"}. A dotted
            path reaches inside a record. Well-known layouts need none.
        extract: Cuts a model's output down to its caption. "auto" drops reasoning and chat-template tokens, "plain"
            drops Markdown too, and "none" drops nothing. Anything else is a function, or a regular expression whose
            first group (or whole match) is taken from its last match.
        limit: Score only this many images. They are chosen by a hash of their ids, and so alike for every system.

    Raises:
        InputError: An input or an argument is wrong. The message names the item and the fix.
        SetupError: A metric needs a package, a program or a model that must be installed first.
        PluginError: A metric or a reader broke its contract.

    Example:
        >>> questions = [{"image_id": "img1", "question": "What colour is the sofa?", "answers": ["red"]}]
        >>> score({"img1": "A black dog sleeps on a red sofa."}, questions)["qa_f1"]
        1.0
        >>> score(["a dog runs"], references=[["a dog runs", "a puppy"]], metrics=["rouge_l", "length"])
        Report({'rouge_l': 1.0, 'length': 3.0})
    """
    reading = Reading.checked(columns, extract, strict)
    settings = Settings.checked(
        reader, device, precision, strict, reading=reading, judge=judge, max_requests=max_requests
    )
    given = {"qa_pairs": qa_pairs, "references": references, "objects": objects, "images": images, "fields": fields}
    return report_on(captions, given | {"train_captions": train_captions}, metrics, settings, limit)


def report_on(
    captions: Input,
    given: Mapping[str, Any],
    metrics: Metrics | None,
    settings: Settings,
    limit: int | None,
    *,
    find_pictures: bool = False,
) -> Report:
    """`given` holds the other inputs. With `find_pictures`, examples have theirs even where no metric looks at them."""
    reading = settings.reading
    check_limit(limit)
    with collector_paused():
        named = None if metrics is None else load_metrics(metrics)  # before any file is read, so a typo fails at once
        loaded = load_some_captions(captions, reading)
        given = with_questions_read(given, reading)
        chosen = named or default_metrics(given, loaded, reading, settings.chat_models.judge)
        evaluator = Evaluator.load(chosen, given, settings, find_pictures=find_pictures)
        reading.check_columns(inputs_of(evaluator.metrics.values()))
        evaluator, [loaded] = evaluator.linked([loaded], limit)
        whole = CaptionSet(evaluator, loaded)
        warn_of_mix_ups(loaded, whole.examples, evaluator.needs, reading)
    evaluator.prepare(whole.corpus, drop_refusing=named is None)
    measured = whole.measure(evaluator)
    settings.chat_models.warn_if_unused()
    return Report(measured, evaluator.read)
