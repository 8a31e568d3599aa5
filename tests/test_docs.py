import re

import pytest

from support import ROOT

PAGES = {path: path.read_text(encoding="utf-8") for path in [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]}


@pytest.mark.parametrize(
    "page", [page for page, text in PAGES.items() if "```python" in text], ids=lambda page: page.name
)
def test_the_examples_run_and_their_assertions_hold(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    code = "\n".join(re.findall(r"```python\n(.*?)```", PAGES[page], re.DOTALL))
    assert "assert " in code
    exec(compile(code, page.name, "exec"), {"__name__": "example"})


def anchors_of(text):
    return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in re.findall(r"^#+ (.*)", text, re.M)}


def test_links_lead_somewhere():
    for page, text in PAGES.items():
        for name, anchor in re.findall(r"\]\(([^):#]+)(?:#([^)]+))?\)", text):
            target = (page.parent / name).resolve()
            assert target.exists(), f"{page.name}: {name}"
            if anchor:
                assert anchor in anchors_of(PAGES[target]), f"{page.name}: {name}#{anchor}"
