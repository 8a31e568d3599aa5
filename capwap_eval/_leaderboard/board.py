"""Score a plan, and write its leaderboard in every format."""

import json
from dataclasses import replace

from capwap_eval._base.disk import check_outputs, write_atomically
from capwap_eval._base.tables import as_markdown, as_text
from capwap_eval._core.evaluator import Settings
from capwap_eval._core.selection import load_metrics
from capwap_eval._inputs.reading import Reading
from capwap_eval._leaderboard.cache import SavedReader
from capwap_eval._leaderboard.display import as_latex, as_long_csv, as_tables
from capwap_eval._leaderboard.document import make_document
from capwap_eval._leaderboard.measuring import measure
from capwap_eval._leaderboard.page import as_page
from capwap_eval._leaderboard.plan import Plan
from capwap_eval._leaderboard.tasks import make_tasks

PAGE = "index.html"
_SUFFIXES = {"json": "json", "csv": "csv", "markdown": "md", "latex": "tex"}
_FILES = {form: f"leaderboard.{suffix}" for form, suffix in _SUFFIXES.items()}


class Leaderboard:
    """Making one does all the scoring. `texts` holds it in each format, and `document` is its JSON."""

    def __init__(self, plan: Plan) -> None:
        for name in (PAGE, *_FILES.values()):
            check_outputs({"--out": plan.out / name}, plan.files())
        reading = Reading.checked(plan.columns, plan.extract, plan.strict)
        choices = plan.reader, plan.device, plan.precision, plan.strict
        settings = Settings.checked(*choices, reading=reading, judge=plan.judge, max_requests=plan.max_requests)
        settings = replace(settings, reader=SavedReader(settings.reader, plan.out / "cache" / "answers"))
        named = None if plan.metrics is None else load_metrics(plan.metrics)
        tasks = make_tasks(plan, named, settings)
        self._folder = plan.out
        self._photographs = {key: picture for task in tasks for key, picture in task.photographs.items()}
        self._columns = measure(tasks, plan.out / "cache" / "scores", named is not None)
        settings.chat_models.warn_if_unused()
        self.document = make_document(plan.title, list(plan.systems), self._columns)
        tables = as_tables(self.document)
        self.texts = {
            "json": json.dumps(self.document, indent=2),
            "csv": as_long_csv(self.document),
            "markdown": as_markdown(tables),
            "latex": as_latex(self.document),
            "table": as_text(tables),
        }

    def save(self) -> None:
        for form, name in _FILES.items():
            write_atomically(self._folder / name, [self.texts[form], "\n"])
        write_atomically(self._folder / PAGE, [as_page(self.document, self._columns, self._photographs)])
