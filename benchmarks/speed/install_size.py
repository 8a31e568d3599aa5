"""The disk space that capwap-lite takes in a new environment, with pip itself and the bytecode that pip writes.

python -m benchmarks.speed.install_size
"""

import subprocess
import sys
import tempfile
from pathlib import Path

from benchmarks.common import ROOT, record

LIMIT_MB = 600


def megabytes(folder: Path) -> int:
    """In whole blocks of 4 KiB, as a usual disk stores files."""
    return round(sum(-(-path.lstat().st_size // 4096) * 4096 for path in folder.rglob("*")) / 1e6)


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        subprocess.run([sys.executable, "-m", "venv", name], check=True)
        subprocess.run([Path(name) / "bin" / "pip", "install", "--quiet", ROOT / "lite"], check=True)
        record({"megabytes": megabytes(Path(name)), "limit": LIMIT_MB})


if __name__ == "__main__":
    main()
