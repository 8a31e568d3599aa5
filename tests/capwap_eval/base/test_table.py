import csv
import io
from html.parser import HTMLParser

import pytest
from markdown_it import MarkdownIt

from capwap_eval import score
from capwap_eval.bench._output import formatted_report

AWKWARD = ["<script>alert(1)</script>", "=1+1", "50% & $x_1$", "a | b", "**b** _i_ `c` \\", "![x](y) &amp;", "@a, -b"]


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.texts = set(), []
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)

    def handle_data(self, text):
        self.texts.append(text)


def report_with(text):
    return score(["a dog"], fields={"group": [text]}, metrics={text: lambda caption: -0.5})


@pytest.mark.parametrize("text", AWKWARD)
def test_text_stays_text_in_html_and_in_markdown(text):
    def pages(report):
        rendered = MarkdownIt().enable("table").render(formatted_report(report, "markdown"))
        return Page(report._repr_html_()), Page(rendered)

    for page, harmless in zip(pages(report_with(text)), pages(report_with("plain")), strict=True):
        assert page.tags == harmless.tags
        assert page.texts.count(text) == harmless.texts.count("plain") == 3


@pytest.mark.parametrize("text", AWKWARD)
def test_text_stays_text_in_csv_and_numbers_stay_numbers(text):
    cell = f"'{text}" if text[0] in "=@" else text
    rows = list(csv.reader(io.StringIO(formatted_report(report_with(text), "csv"))))
    assert rows[2] == [cell, "-0.5", "", "", "1", cell]


def test_a_terminal_gets_no_control_character():
    assert "\\x1b[2J\\nred" in str(report_with("\x1b[2J\nred"))
