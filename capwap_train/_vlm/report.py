"""The test captions before and after tuning, scored against their own images and against others'."""

import json
from collections.abc import Mapping
from dataclasses import asdict
from pathlib import Path
from typing import Any

from capwap_eval import Report, compare, score
from capwap_eval._base.disk import write_atomically
from capwap_eval._base.ids import ImageId
from capwap_eval._base.records import write_records
from capwap_eval._base.tables import Table, as_markdown
from capwap_eval.toolkit import load_metrics, score_to_page
from capwap_train._recipe.vlm_schema import VlmRecipe
from capwap_train._vlm.data import Split

FORMAT, FORMAT_VERSION = "capwap-tuning-report", 1
FOLDER, SUMMARY = "report", "summary.json"


def metrics_for(recipe: VlmRecipe, test: Split) -> list[str]:
    questions = [pair for pairs in test.tables.get("qa_pairs", {}).values() for pair in pairs]
    asking = ["qa_accuracy" if any(each.choices for each in questions) else "qa_f1"] * bool(questions)
    naming = ["chair_i"] * bool(test.tables.keys() & {"objects", "references"})
    return recipe.report.metrics or [*recipe.reward, *asking, *naming, "length"]


def write_report(
    folder: Path, captions: Mapping[str, Mapping[ImageId, str]], about: Mapping[str, Any], arguments: Mapping[str, Any]
) -> None:
    """`captions` has those from "before" and "after", and `arguments` are those of `score`."""
    own: dict[str, Report] = {}
    shuffled: dict[str, Report] = {}
    for name, texts in captions.items():
        write_records(folder / f"{name}.json", [{"image_id": key, "caption": text} for key, text in texts.items()])
    for name, texts in captions.items():
        ids = list(texts)  # which are in the order of their hashes
        own[name] = score_to_page(folder / f"{name}.html", folder / f"{name}.json", **arguments)
        shuffled[name] = score(dict(zip([*ids[1:], ids[0]], texts.values(), strict=True)), **arguments)
        own[name].save(folder / f"{name}.report.json")
        shuffled[name].save(folder / f"{name}.shuffled.report.json")
    scales = {key: each.scale for key, each in load_metrics(arguments["metrics"]).items()}
    scores = {
        key: {"before": change["b"], "after": change["a"], "scale": scales[key]}
        | {name: change[name] for name in ("difference", "interval", "p_value")}
        | {f"{name}_shuffled": each[key] for name, each in shuffled.items()}
        for key, change in ((key, asdict(each)) for key, each in compare(own["after"], own["before"]).items())
    }
    summary = {"format": FORMAT, "format_version": FORMAT_VERSION, **about, "scores": scores}
    write_atomically(folder / "summary.md", [as_markdown([summary_table(summary)]), "\n"])
    write_atomically(folder / SUMMARY, [json.dumps(summary, indent=2), "\n"])


def summary_table(summary: Mapping[str, Any]) -> Table:
    header = ["Metric", "Before", "After", "Change [95%]", "p", "Shuffled before", "Shuffled after", "Change in margin"]
    notes = [
        "Shares are x100. Shuffled, each caption is scored as if it were another image's. The margin is the score less "
        "that, and so is the part that comes from the picture."
    ]
    if not summary["best_step"]:
        notes.append("No step did better on dev than the model as it was, so the adapter changes nothing.")
    title = f"{summary['images']:,} test images, before tuning and after step {summary['best_step']:,}"
    return Table(title, header, [[key, *_cells(each)] for key, each in summary["scores"].items()], header[1:], notes)


def _cells(found: Mapping[str, Any]) -> list[str]:
    def shown(value: float, sign: str = "") -> str:
        return f"{value * found['scale']:{sign}.2f}"

    interval = f" [{', '.join(map(shown, found['interval']))}]" if found["interval"] else ""
    return [
        *(shown(found[name]) for name in ("before", "after")),
        shown(found["difference"], "+") + interval,
        "" if found["p_value"] is None else f"{found['p_value']:.3f}",
        *(shown(found[name]) for name in ("before_shuffled", "after_shuffled")),
        shown(found["difference"] - found["after_shuffled"] + found["before_shuffled"], "+"),
    ]
