"""Find a Java that is new enough, and run it in the same way on every machine."""

import functools
import os
import re
import shutil
import subprocess
from collections.abc import Sequence
from pathlib import Path

from capwap_eval import SetupError
from capwap_eval.toolkit import Resource, require
from capwap_plugins._programs.sources import first_that_works, with_micromamba

NEWEST_NEEDED = 17
# Under another locale the programs print decimal commas, or lower-case "I" in the Turkish way.
PINNED_OPTIONS = (
    "-Duser.language=en",
    "-Duser.country=US",
    "-Duser.language.format=en",
    "-Duser.country.format=US",
    "-Dfile.encoding=UTF-8",
    "-Dstdout.encoding=UTF-8",
    "-XX:-UsePerfData",
)


class Java(Resource):
    """A Java development kit (200 MB), unless version 17 or later is installed."""

    name, version = "java", str(NEWEST_NEEDED)

    def find(self) -> Path:
        return find_java("Running METEOR, SPICE and LanguageTool", NEWEST_NEEDED, from_source=True)

    def install(self, draft: Path) -> None:
        def from_conda_forge() -> None:
            with with_micromamba(f"openjdk={self.version}", draft) as prefix:
                home = next((each.parent for each in prefix.rglob("release") if _launcher(each.parent)), None)
                if home is None:
                    raise SetupError("its package has no java program")
                shutil.copytree(home, draft, dirs_exist_ok=True, ignore_dangling_symlinks=True)

        first_that_works("Java", draft, [from_conda_forge], f"Install a JDK, version {self.version} or later.")


def find_java(needed_by: str, oldest: int, from_source: bool = False) -> Path:
    """The first that will do: under JAVA_HOME, on the path, or in the cache. `from_source` needs a compiler in it."""
    home = os.environ.get("JAVA_HOME")
    candidates = [home and _launcher(Path(home)), shutil.which("java"), _launcher(Java().folder)]
    faults = []
    for java in filter(None, candidates):
        printed = re.search(r'version "(?:1\.)?(\d+)', _output(java, "-version"))
        version = int(printed[1]) if printed else 0
        if version < oldest:
            faults.append(f"{java} is Java {version}" if version else f"{java} does not run")
        elif from_source and "jdk.compiler" not in _output(java, "--list-modules"):
            faults.append(f"{java} has no compiler")
        else:
            return Path(java)
    raise SetupError(
        f"{needed_by} needs Java {oldest} or later{' (a JDK)' if from_source else ''}, and "
        f"{'; '.join(dict.fromkeys(faults)) or 'there is no java on the path'}. "
        "Install it, or run `capwap-bench setup java`."
    )


def pycocoevalcap_folder(needed_by: str) -> Path:
    """Where that package keeps the jars of METEOR and SPICE. None of its Python code is used."""
    folder = require("pycocoevalcap", needed_by)
    if not all((folder / jar).is_file() for jar in ("meteor/meteor-1.5.jar", "spice/spice-1.0.jar")):
        raise SetupError(f"{needed_by} needs the jars that {folder} lacks. Run `pip install pycocoevalcap==1.2`.")
    return folder


def java_command(java: Path, arguments: Sequence[str]) -> list[str]:
    return [str(java), *PINNED_OPTIONS, *arguments]


def java_environment() -> dict[str, str]:
    """_JAVA_OPTIONS outranks the command line, so where it is set, the pinned options go at its end too."""
    if "_JAVA_OPTIONS" not in os.environ:
        return dict(os.environ)
    return os.environ | {"_JAVA_OPTIONS": " ".join([os.environ["_JAVA_OPTIONS"], *PINNED_OPTIONS])}


def _launcher(home: Path) -> str | None:
    return shutil.which("java", path=home / "bin")


def _output(java: str, flag: str) -> str:
    return _output_of(java, flag, Path(java).stat().st_mtime_ns)


@functools.cache
def _output_of(java: str, flag: str, modified: int) -> str:
    try:
        done = subprocess.run([java, flag], capture_output=True, stdin=subprocess.DEVNULL, timeout=60, check=False)
    except (OSError, subprocess.TimeoutExpired):
        return ""
    return (done.stdout + done.stderr).decode(errors="replace")
