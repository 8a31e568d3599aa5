"""Records that other tools write, whose columns have known roles: harnesses' logs, chats and batch results."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from capwap_eval._base.errors import InputError
from capwap_eval._inputs.columns import CAPTIONS, Column, Schema, as_list, is_missing, match_columns, simplified
from capwap_eval._inputs.dotted import follow
from capwap_eval._inputs.printed import printed_list

LAYOUT_COLUMNS = {"filtered_resps", "conversations", "messages"}
"""A table with one of these has its texts, though in no column of a usual name."""

_CHAT_COLUMNS = ("conversations", "messages")
_MODEL_ROLES = ("assistant", "gpt", "model")
_API_FAILURE = "Failed to obtain answer via API"  # what VLMEvalKit writes as the prediction
_NUMBER_AND_TEXT = re.compile(r"\s*[0-9]+\s+(.*)", re.DOTALL)


@dataclass
class Layout:
    name: str
    columns: dict[str, Column]  # by role; `caption` is a model's text, and `references` a person's
    ids: Sequence[Column] = ()  # used in this order where no column has a usual name for ids
    unusable: Callable[[Any], Sequence[str]] | None = None  # why a record is left out
    doubts: list[tuple[str, str, str]] = field(default_factory=list)


def layout_of(records: Sequence[Mapping[Any, Any]], schema: Schema) -> Layout | None:
    first = records[0]
    if "filtered_resps" in first and "doc_id" in first:
        return _lmms_eval(first)
    if "custom_id" in first and any(follow(record, ["response", "body"]) for record in records[:100]):
        reply = Column("response.body", _batch_reply, ("response",))
        columns = {"caption": reply, "references": reply}
        return Layout("OpenAI batch output", columns, [Column.of("custom_id")], _failure)
    keys = {simplified(key): key for key in first}  # a spreadsheet's owner may have retyped the header
    if keys.keys() >= {"predict", "label"}:
        return Layout("LLaMA-Factory's predictions", {"references": Column.of(keys["label"])})
    if keys.keys() >= {"index", "prediction", "answer"} and keys.keys().isdisjoint({"caption", "references"}):
        return _vlmevalkit(records, Column.of(keys["prediction"]), Column.of(keys["answer"]), schema)
    if keys.keys() >= {"commentnumber", "comment"}:
        comment = Column(
            "comment", partial(_flickr30k_comment, keys["commentnumber"], keys["comment"]), (keys["comment"],)
        )
        return Layout("Flickr30k's layout", {"caption": comment, "references": comment})
    column = next((name for name in _CHAT_COLUMNS if _turns(first.get(name))), None)
    return _chat(records, column) if column else None


def _lmms_eval(first: Mapping[Any, Any]) -> Layout:
    """Its doc_id counts rows. Captioning tasks also log the dataset's own id, under each metric or in `doc`."""
    paths = [f"{key}.image_id" for key, value in first.items() if isinstance(value, Mapping) and "image_id" in value]
    columns = {"caption": Column("filtered_resps", _first_response, ("filtered_resps", "resps"))}
    logged = [
        key for key, value in first.items() if as_list(follow(value, ["answer"]) if type(value) is dict else None)
    ]
    if first.get("target") != "answer":
        columns |= {"references": Column.of("target")} if "target" in first else {}
    elif logged:  # some tasks log the name of a column that they lack, and the references with each metric
        columns["references"] = Column.at(f"{logged[0]}.answer")
    ids = [Column.of("doc_id"), *map(Column.at, paths[:1])]
    return Layout("an lmms-eval log", columns, ids)


def _first_response(record: Mapping[Any, Any]) -> Any:
    """There is one for each request, and a caption takes one request."""
    value = record.get("filtered_resps")
    while (items := as_list(value)) and len(items) == 1:
        value = items[0]
    return value


def _vlmevalkit(records: Sequence[Mapping[Any, Any]], prediction: Column, answer: Column, schema: Schema) -> Layout:
    """Its tables for question answering have the same columns, with a word or a letter as the answer."""
    cells = [answer.get(record) for record in records[:100]]
    lists = [(printed_list(cell) if isinstance(cell, str) else as_list(cell)) or [] for cell in cells]
    texts = [text for each in lists for text in each]
    if schema.argument == "qa_pairs" and sum(len(str(text).split()) > 3 for text in texts) * 2 > len(texts):
        raise InputError(
            "this is a VLMEvalKit table of captions: its question is only the prompt, and its answer holds the "
            "references. Give it as the captions alone."
        )
    has_references = texts or any(isinstance(cell, str) and len(cell.split()) > 2 for cell in cells)
    columns = {"caption": prediction} | ({"references": answer} if has_references else {})

    def failure(record: Mapping[Any, Any]) -> list[str]:
        return ["failed request"] if str(prediction.get(record)).startswith(_API_FAILURE) else []

    return Layout("a VLMEvalKit table", columns, unusable=failure if schema is CAPTIONS else None)


def _flickr30k_comment(number: Any, comment: Any, record: Mapping[Any, Any]) -> Any:
    """One row of the published file lacks its second bar."""
    merged = None if record.get(comment) else _NUMBER_AND_TEXT.fullmatch(str(record.get(number)))
    return merged[1] if merged else record.get(comment)


def _batch_reply(record: Mapping[Any, Any]) -> Any:
    body = follow(record, ["response", "body"])
    if (choices := follow(body, ["choices"])) is not None:
        replies = [follow(each, ["message", "content"]) or follow(each, ["text"]) for each in as_list(choices) or ()]
        return [_text_of(reply) for reply in replies]
    items = as_list(follow(body, ["output"])) or ()  # the Responses API, whose reasoning is an item of its own
    return " ".join(_text_of(follow(item, ["content"])) for item in items if follow(item, ["type"]) == "message")


def _failure(record: Mapping[Any, Any]) -> list[str]:
    response = record.get("response")
    failed = (
        record.get("error") or follow(response, ["status_code"]) not in (None, 200) or not follow(response, ["body"])
    )
    return ["failed request"] if failed else []


def _turns(value: Any) -> list[Mapping[Any, Any]]:
    turns = (printed_list(value) if isinstance(value, str) else as_list(value)) or []
    return turns if all(isinstance(turn, Mapping) and ("role" in turn or "from" in turn) for turn in turns) else []


def _chat(records: Sequence[Mapping[Any, Any]], column: str) -> Layout:
    def replies(record: Mapping[Any, Any]) -> list[Any]:
        turns = [each for each in _turns(record.get(column)) if (each.get("role") or each.get("from")) in _MODEL_ROLES]
        return [turn.get("content", turn.get("value")) for turn in turns]

    def last_reply(record: Mapping[Any, Any]) -> str | None:
        return _text_of(found[-1]) if (found := replies(record)) else None

    def picture(record: Mapping[Any, Any]) -> Any:
        parts = [part for turn in _turns(record.get(column)) for part in as_list(turn.get("content")) or ()]
        paths = (["image"], ["image_url", "url"], ["url"], ["path"])
        return [found for part in parts for path in paths if isinstance(found := follow(part, path), str)] or None

    layout = Layout("conversations", {}, [Column(f"the picture in {column}", picture)])
    if "caption" not in match_columns(CAPTIONS, records[0]):  # else the messages are only the prompt
        reply = Column(f"the reply in {column}", last_reply, (column,))
        layout.columns = {"caption": reply, "references": reply}
        if several := sum(len(replies(record)) > 1 for record in records):
            text = "value" if "value" in _turns(records[0][column])[0] else "content"
            problem = f"{several:,} of the conversations have more than one reply."
            layout.doubts.append(
                (problem, "The last is read.", f"Choose one, as in --columns caption={column}.1.{text}")
            )
    return layout


def _text_of(content: Any) -> str:
    """A message's content, which may be a list of parts. A refusal has none."""
    parts = as_list(content)
    texts = (
        [content] if parts is None else [each if isinstance(each, str) else follow(each, ["text"]) for each in parts]
    )
    return " ".join(str(text) for text in texts if not is_missing(text))
