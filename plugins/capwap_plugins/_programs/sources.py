"""Where programs and data come from: Maven, conda-forge, or their makers."""

import contextlib
import math
import shutil
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from capwap_eval import SetupError
from capwap_eval.toolkit import progress
from capwap_plugins._programs.checksums import check_archive, check_jars

TOOL_TIMEOUT_SECONDS = 3600


def first_that_works(what: str, draft: Path, ways: Sequence[Callable[[], None]], advice: str) -> None:
    faults = []
    for way in ways:
        try:
            return way()
        except SetupError as error:
            faults.append(str(error))
            shutil.rmtree(draft)
            draft.mkdir()
    raise SetupError(f"{what} could not be installed: {'; '.join(faults)}. {advice}")


def with_maven(dependencies: str, target: Path) -> None:
    """Copy the jars of some <dependency> elements, with all that they need to run."""
    with tempfile.TemporaryDirectory() as folder:
        project = Path(folder) / "pom.xml"
        project.write_text(
            "<project><modelVersion>4.0.0</modelVersion><groupId>capwap</groupId><artifactId>setup</artifactId>"
            f"<version>1</version><dependencies>{dependencies}</dependencies></project>"
        )
        goal = ["dependency:copy-dependencies", "-DincludeScope=runtime", f"-DoutputDirectory={target.resolve()}"]
        _run("mvn", ["--batch-mode", "--quiet", "--strict-checksums", "--file", str(project), *goal])
    check_jars(target)


def dependency(group: str, artifact: str, version: str, classifier: str = "", alone: bool = False) -> str:
    """A Maven <dependency>; `alone` leaves out those that it has itself."""
    kind = f"<classifier>{classifier}</classifier>" if classifier else ""
    exclusions = "<exclusions><exclusion><groupId>*</groupId><artifactId>*</artifactId></exclusion></exclusions>"
    return (
        f"<dependency><groupId>{group}</groupId><artifactId>{artifact}</artifactId><version>{version}</version>"
        f"{kind}{exclusions if alone else ''}</dependency>"
    )


@contextlib.contextmanager
def with_micromamba(package: str, draft: Path) -> Iterator[Path]:
    """The folder of one conda-forge package, for as long as it takes to copy what is needed from it."""
    with tempfile.TemporaryDirectory(dir=draft) as root:  # not in /tmp, which may be too small
        prefix = Path(root) / "package"
        options = ["--yes", "--quiet", "--no-deps", "--override-channels", "--channel", "conda-forge"]
        _run("micromamba", ["create", *options, "--root-prefix", root, "--prefix", str(prefix), package])
        yield prefix


@contextlib.contextmanager
def downloaded(url: str, draft: Path, check: bool = True) -> Iterator[Path]:
    """The unpacked content of a zip archive, for as long as it takes to move what is needed out of it.

    Without `check`, the caller must check what it takes.
    """
    import http.client
    import urllib.request
    import zipfile
    import zlib

    with tempfile.TemporaryDirectory(dir=draft) as folder:
        archive, content = Path(folder) / url.rpartition("/")[2], Path(folder) / "content"
        try:
            with (
                urllib.request.urlopen(url, timeout=60) as response,
                archive.open("wb") as file,
                progress(math.ceil((response.length or 0) / 2**20), archive.name, "MB") as bar,
            ):
                while chunk := response.read(2**20):
                    file.write(chunk)
                    bar.update()
            if check:
                check_archive(archive)
            with zipfile.ZipFile(archive) as zipped:
                zipped.extractall(content)
        except (OSError, http.client.HTTPException, zipfile.BadZipFile, zlib.error) as error:
            raise SetupError(f"{url} could not be downloaded ({error})") from error
        yield content


def take(download: contextlib.AbstractContextManager[Path], names: Sequence[str], target: Path) -> None:
    """Move the files or folders of these names out of a download, wherever they lie in it."""
    with download as source:
        for name in names:
            found = next(source.rglob(name), None)
            if found is None:
                raise SetupError(f"what was downloaded has no {name}")
            shutil.move(found, target / name)


def _run(tool: str, arguments: Sequence[str]) -> None:
    program = shutil.which(tool)
    if program is None:
        raise SetupError(f"{tool} is not on the path")
    deadline = time.monotonic() + TOOL_TIMEOUT_SECONDS
    with tempfile.TemporaryFile() as log, progress(0, f"Waiting for {tool}", "s") as bar:
        process = subprocess.Popen([program, *arguments], stdin=subprocess.DEVNULL, stdout=log, stderr=log)
        try:
            while process.poll() is None and time.monotonic() < deadline:
                with contextlib.suppress(subprocess.TimeoutExpired):
                    process.wait(timeout=1)
                bar.update()
        finally:
            process.kill()
            status = process.wait()
        if status:
            log.seek(0)
            raise SetupError(f"{tool} failed ({' '.join(log.read(400).decode(errors='replace').split()) or status})")
