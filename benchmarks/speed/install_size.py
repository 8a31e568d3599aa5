"""The disk space that capwap-lite takes in a new environment, with pip itself and the bytecode that pip writes.

python -m benchmarks.speed.install_size
"""

import subprocess
import sys
import tempfile
from pathlib import Path

from benchmarks.common import ROOT, record

LIMIT_MB = 600
ROOM_FOR = ("openai",)
"""The limit must hold with a chat client too."""


def megabytes(folder: Path) -> int:
    """In whole blocks of 4 KiB, as a usual disk stores files."""
    return round(sum(-(-path.lstat().st_size // 4096) * 4096 for path in folder.rglob("*")) / 1e6)


def main() -> None:
    sizes = {}
    with tempfile.TemporaryDirectory() as name:
        environment = Path(name)
        subprocess.run([sys.executable, "-m", "venv", environment], check=True)
        for label, requirements in {
            "capwap-lite": [str(ROOT / "lite")],
            f"with {', '.join(ROOM_FOR)}": ROOM_FOR,
        }.items():
            subprocess.run([environment / "bin" / "pip", "install", "--quiet", *requirements], check=True)
            sizes[label] = megabytes(environment)
    record({"megabytes": sizes, "limit": LIMIT_MB})


if __name__ == "__main__":
    main()
