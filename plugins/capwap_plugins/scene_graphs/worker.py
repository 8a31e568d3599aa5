"""The process that parses for spice_fast. It answers a JSON list of sentences with a list of each one's statements.

In a process of its own, spaCy loads without torch, in half the time, and does not fight a trainer for its threads.
"""

import json
import sys
from pathlib import Path

from capwap_plugins.scene_graphs.parser import parse
from capwap_plugins.scene_graphs.tuples import statements_of


def main() -> None:
    sys.modules["torch"] = None  # type: ignore[assignment]  # spaCy imports it wherever it is installed
    answers, sys.stdout = sys.stdout, sys.stderr
    for line in sys.stdin:
        trees = parse(json.loads(line), Path(sys.argv[1]))
        print(json.dumps(list(map(statements_of, trees))), file=answers, flush=True)


if __name__ == "__main__":
    main()
