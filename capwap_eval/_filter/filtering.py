"""The command `filter`, from its shards to its summary."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from capwap_eval._base.disk import locked, write_atomically
from capwap_eval._base.drafts import draft_in, remove_abandoned
from capwap_eval._base.errors import InputError, counted, show, warn
from capwap_eval._base.progress import announce
from capwap_eval._core.signature import settings_of
from capwap_eval._filter.folder import (
    BAD_ROWS,
    MARKER,
    STATE,
    SUMMARY,
    ShardFiles,
    claim,
    digest_of,
    names_for,
    stamp_of,
)
from capwap_eval._filter.rules import with_metrics
from capwap_eval._filter.shard_job import ShardJob, free_name, refusal
from capwap_eval._filter.summary import Values, summary_of
from capwap_eval._inputs.folders import paths_in
from capwap_eval._streaming import column_types, engines
from capwap_eval._streaming.engines import EngineChoice
from capwap_eval._streaming.shards import PARQUET, Shard, find_shards
from capwap_eval._streaming.stream import INPUTS, Stream, opened_stream, warn_of_cuts


def filter_shards(
    sources: Sequence[str], out: Path, keep: Sequence[str], arguments: Mapping[str, Any], choice: EngineChoice
) -> dict[str, Any]:
    """`arguments` are those of `score`. Returns the summary, which is also saved."""
    rules, specs = with_metrics(keep, arguments["metrics"] or ())
    shards, out, label = find_shards(sources, out), out.absolute(), ", ".join(sources)
    with locked(out, MARKER):
        (out / MARKER).touch()
        (out / STATE).mkdir(exist_ok=True)
        with (
            draft_in(out / STATE, is_folder=True) as scratch,
            opened_stream(shards, label, {**arguments, "metrics": specs or None}, choice, scratch) as stream,
        ):
            job = _job(stream, out, scratch)
            signature = {
                x: settings_of(x, each, stream.scorer.corpus) for x, each in stream.scorer.prepared.metrics.items()
            }
            claim(out, _conditions(stream, signature, arguments), [each.name for each in job.files.values()])
            (out / SUMMARY).unlink(missing_ok=True)
            values = Values(list(job.files.values()), list(signature))
            if any(each.share for each in rules):
                _run(stream, job, "Scoring")
                rules = values.with_thresholds(rules, _totals(stream, job)["scored"])
            _run(stream, replace(job, rules=rules), "Writing" if any(each.share for each in rules) else "Scoring")
            counts = _totals(stream, job)
            read = stream.described(counts["scored"])
            read[0]["captions"] = read[0].pop("images")
            summary = summary_of(values, rules, counts, job.columns) | {"signature": signature, "inputs": read}
            write_atomically(out / SUMMARY, [json.dumps(summary, indent=2), "\n"])
            if example := counts["example"]:
                warn(f"{counted(counts['bad'], 'bad row')} set aside in {out / BAD_ROWS}, such as {example}")
            warn_of_cuts(label, counts["cut"])
        remove_abandoned(out / STATE / "drafts")
    return summary


def _job(stream: Stream, out: Path, scratch: Path) -> ShardJob:
    shards = stream.shards
    files = {path: ShardFiles(out, name) for path, name in names_for(shards).items()}
    has_used_all = any((scratch / "whole-set").glob("*"))
    whole_set = digest_of([stamp_of(each.path) for each in shards]) if has_used_all else ""
    schema = column_types.writable(column_types.merged(each.schema for each in shards if each.kind != PARQUET))
    taken = list(dict.fromkeys(name for each in shards for name in each.schema.names))
    columns = {key: free_name(key, taken) for key in stream.scorer.needs}
    for key, name in columns.items():
        if name != key:
            warn(
                f"{stream.label} has a column {show(key)} already, so the metric's is {show(name)}. Rules use that one."
            )
    return ShardJob(stream.scorer, stream.chunks, files, whole_set, schema, list(columns.values()), None)


def _conditions(stream: Stream, signature: Mapping[str, Any], arguments: Mapping[str, Any]) -> dict[str, Any]:
    """What fixes a row's values, apart from its shard. Pictures are told by their folder, and not one by one."""

    def stamps(name: str) -> Any:
        paths = paths_in(arguments[name]) or []
        if name == "images" and paths[0].is_dir():
            return digest_of(str(paths[0].resolve()))
        return [stamp_of(each) for path in paths for each in (sorted(path.rglob("*")) if path.is_dir() else [path])]

    return {
        "metrics": list(signature.items()),
        "columns": dict(stream.scorer.reader.origin.columns) | dict(arguments["columns"] or {}),
        "extract": arguments["extract"] or "auto",
        "inputs": digest_of({name: stamps(name) for name in INPUTS if arguments[name] is not None}),
    }


def _run(stream: Stream, job: ShardJob, label: str) -> None:
    """Outputs of an earlier input or of other rules go first, so that the folder never holds a mixture."""
    is_done = job.is_scored if job.rules is None else job.is_copied
    left: list[Shard] = [each for each in stream.shards if not is_done(each)]
    for files in (job.files[each.path] for each in left):
        files.kept.unlink(missing_ok=True)
        files.bad_rows.unlink(missing_ok=True)
    if len(left) < len(stream.shards):
        announce(f"{label}: {len(stream.shards) - len(left):,} of {counted(len(stream.shards), 'shard')} done before.")
    engines.run(stream.engine, job, left, label)


def _totals(stream: Stream, job: ShardJob) -> dict[str, Any]:
    marks, rows = [each.mark() for each in job.files.values()], sum(each.rows for each in stream.shards)
    bad, example = sum(each["bad"] for each in marks), next((each["example"] for each in marks if each["bad"]), "")
    if bad and stream.scorer.evaluator.settings.strict:
        raise refusal(example)
    if bad == rows:
        raise InputError(f"No row of {stream.label} can be scored. The first is {example}")
    cut = sum(each["cut"] for each in marks)
    return {"shards": len(marks), "rows": rows, "bad": bad, "scored": rows - bad, "cut": cut, "example": example}
