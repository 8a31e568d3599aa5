"""LanguageTool: installing it, running its server on this machine, and checking texts with it."""

import os
import weakref
from bisect import bisect_right
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import accumulate
from pathlib import Path
from typing import Any

from more_itertools import constrained_batches

from capwap_eval.toolkit import Resource, require, user_path
from capwap_plugins._batches import with_progress
from capwap_plugins._programs.java import find_java, java_command
from capwap_plugins._programs.process import Process, Program, ReplyError
from capwap_plugins._programs.sources import dependency, downloaded, first_that_works, take, with_maven

REQUEST_CHARACTERS = 10_000
PARAGRAPH_BREAK = "\n\n"


class LanguageTool(Resource):
    """LanguageTool 6.6 (250 MB), for the grammar metrics."""

    name, version = "languagetool", "6.6"
    release = f"LanguageTool-{version}"
    url = f"https://languagetool.org/download/{release}.zip"

    def find(self) -> Path:
        require("language_tool_python", "Checking grammar")
        # Where language-tool-python keeps its own downloads. Another version would give other numbers.
        downloads = os.environ.get("LTP_PATH") or user_path("~/.cache/language_tool_python")
        for folder in (Path(os.environ.get("LTP_JAR_DIR_PATH", "")), Path(downloads) / self.release):
            if folder.name == self.release and (folder / "languagetool-server.jar").is_file():
                return folder
        return super().find() / self.release

    def install(self, draft: Path) -> None:
        require("language_tool_python", "Checking grammar")
        # With every language: the server does not start on English alone.
        server = dependency("org.languagetool", "languagetool-server", self.version)
        ways = [
            lambda: with_maven(server, draft / self.release),
            lambda: take(downloaded(self.url, draft), [self.release], draft),
        ]
        advice = f"Or unpack {self.release}.zip, and set LTP_JAR_DIR_PATH to its folder."
        first_that_works("LanguageTool", draft, ways, advice)


def server_command() -> list[str]:
    require("language_tool_python", "Checking grammar")  # named before Java, which takes longer to install
    java, folder = find_java("LanguageTool", 17, from_source=True), LanguageTool().find()
    class_path = os.pathsep.join(map(str, [folder, folder / "*", folder / "libs" / "*"]))
    source = Path(__file__).with_name("LanguageToolServer.java")
    return java_command(java, ["-Xmx2G", "-cp", class_path, str(source)])


PROGRAM = Program("LanguageTool", server_command)
_clients: weakref.WeakKeyDictionary[Process, Any] = weakref.WeakKeyDictionary()


@dataclass(frozen=True)
class RuleMatch:
    rule: str
    message: str
    words: str


def check(texts: Sequence[str], rules: Iterable[str]) -> list[list[RuleMatch]]:
    """What these rules find in each text. Texts go as the paragraphs of one request, so no rule may span sentences."""
    from language_tool_python.exceptions import LanguageToolError

    faults: dict[str, list[RuleMatch]] = {text: [] for text in texts}
    batches = constrained_batches(faults, REQUEST_CHARACTERS, strict=False)
    with PROGRAM.running() as process:
        try:
            client = _clients.get(process) or _clients.setdefault(process, _connect(process))
            client.enabled_rules, client.enabled_rules_only, client.picky = set(rules), True, True
            for batch in with_progress(batches, len(faults), PROGRAM.name):
                joined = PARAGRAPH_BREAK.join(batch)
                starts = [0, *accumulate(len(text) + len(PARAGRAPH_BREAK) for text in batch)]
                for match in client.check(joined):
                    words = joined[match.offset : match.offset + match.error_length]
                    fault = RuleMatch(match.rule_id, match.message, words)
                    faults[batch[bisect_right(starts, match.offset) - 1]].append(fault)
        except LanguageToolError as error:
            raise ReplyError(f"stopped answering ({str(error)[:200]})") from error
    return [faults[text] for text in texts]


def _connect(process: Process) -> Any:
    import language_tool_python

    while not (port := process.receive()).isdecimal():
        continue
    # Without this, a proxy that is named in the environment would be sent the captions.
    no_proxy = {"no_proxy": "127.0.0.1"}
    return language_tool_python.LanguageTool(
        "en-US", remote_server=f"http://127.0.0.1:{port}", host="127.0.0.1", proxies=no_proxy
    )
