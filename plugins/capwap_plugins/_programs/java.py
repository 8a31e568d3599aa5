"""Find a Java that is new enough, and run it in the same way on every machine."""

import os
import re
import shutil
import subprocess
import tempfile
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
MEMORY_ADVICE = (
    "Free some memory, or raise the job's limit. To change Java's own limit, set _JAVA_OPTIONS, as in -Xmx8G."
)

_NO_MEMORY = re.compile(
    r"MemoryError|insufficient memory|Cannot allocate memory|Could not (reserve|allocate)|Failed to (reserve|allocate)"
    r"|failed to map segment|Too small maximum heap|GC triggered before VM initialization"
    r"|unable to create native thread|Failed to (create|start) .*thread"
)
_outputs: dict[tuple[str, str, int], str] = {}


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
        output = _output(java, "-version")
        printed = re.search(r'version "(?:1\.)?(\d+)', output)
        version = int(printed[1]) if printed else 0
        if version < oldest:
            faults.append(f"{java} is Java {version}" if version else f"{java} does not run ({_gist(output)})")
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
    # Java would go on after one thread has run out of memory, and print its own failures among the answers.
    failing = ["-XX:+ExitOnOutOfMemoryError", "-XX:+DisplayVMOutputToStderr", _crash_log()]
    return [str(java), *PINNED_OPTIONS, *failing, *arguments]


def lacks_memory(output: str) -> bool:
    return bool(_NO_MEMORY.search(output))


def java_environment() -> dict[str, str]:
    """_JAVA_OPTIONS outranks the command line, so where it is set, the pinned options go at its end too."""
    if "_JAVA_OPTIONS" not in os.environ:
        return dict(os.environ)
    return os.environ | {"_JAVA_OPTIONS": " ".join([os.environ["_JAVA_OPTIONS"], *PINNED_OPTIONS])}


def _launcher(home: Path) -> str | None:
    return shutil.which("java", path=home / "bin")


def _crash_log() -> str:
    """It would go to the working folder."""
    return f"-XX:ErrorFile={Path(tempfile.gettempdir()) / 'capwap-java-%p.log'}"


def _gist(output: str) -> str:
    return " ".join(output.replace("#", "").split())[:300] or "it prints nothing"


def _output(java: str, flag: str) -> str:
    """Only a success is remembered, since memory may be free the next time."""
    key = java, flag, Path(java).stat().st_mtime_ns
    if key in _outputs:
        return _outputs[key]
    try:
        # By default Java reserves a quarter of the machine's memory, which a job's limit may not allow.
        command = [java, "-Xmx256m", _crash_log(), flag]
        done = subprocess.run(command, capture_output=True, stdin=subprocess.DEVNULL, timeout=60, check=False)
        output, has_failed = (done.stdout + done.stderr).decode(errors="replace"), bool(done.returncode)
    except (OSError, subprocess.TimeoutExpired) as error:
        output, has_failed = str(error), True
    if has_failed and lacks_memory(output):
        raise SetupError(f"{java} has too little memory to start ({_gist(output)}). {MEMORY_ADVICE}")
    return output if has_failed else _outputs.setdefault(key, output)
