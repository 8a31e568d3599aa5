"""Real browsers, for the tests of the pages and the picture in the docs.

Playwright drives Chromium. It cannot drive a stock Firefox, so the tests that run in both browsers use Selenium.

Run as a script, it installs what is missing: Debian's browsers where it may, and conda-forge's geckodriver where there
is micromamba. Elsewhere, Playwright and Selenium download their own.
"""

import os
import shutil
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from playwright.sync_api import Browser, Playwright, sync_playwright
from selenium import webdriver
from selenium.webdriver.remote.webdriver import WebDriver

BROWSERS = ("chromium", "firefox")
_CHROMIUM = ("chromium", "chromium-browser", "google-chrome", "google-chrome-stable")
_FIREFOX = ("firefox-esr", "firefox")
_DEBIAN = {"chromium": _CHROMIUM, "chromium-driver": ("chromedriver",), "firefox-esr": _FIREFOX}
_CONDA = Path(sys.prefix) / "geckodriver"


def _which(*names: str) -> str | None:
    path = os.pathsep.join([*os.get_exec_path(), str(_CONDA / "bin")])
    return next(filter(None, (shutil.which(name, path=path) for name in names)), None)


def _is_root() -> bool:
    return hasattr(os, "geteuid") and os.geteuid() == 0


def find(playwright: Playwright) -> str | None:
    own = playwright.chromium.executable_path
    return _which(*_CHROMIUM) or (own if Path(own).exists() else None)


@contextmanager
def chromium() -> Iterator[Browser]:
    with sync_playwright() as playwright:
        if not (path := find(playwright)):
            raise RuntimeError("There is no Chromium. Run `make browser`.")
        with playwright.chromium.launch(executable_path=path) as browser:
            yield browser


def driver(name: str, downloads: Path) -> WebDriver:
    """One of BROWSERS, without a window. It saves files in `downloads`, and leaves dialogs to the caller."""
    os.environ.setdefault("SE_OFFLINE", "true")  # only `make browser` downloads
    os.environ.setdefault("SE_AVOID_STATS", "true")
    options = webdriver.FirefoxOptions() if name == "firefox" else webdriver.ChromeOptions()
    options.enable_bidi = True
    options.unhandled_prompt_behavior = "ignore"
    options.binary_location = _which(*(_FIREFOX if name == "firefox" else _CHROMIUM)) or ""
    options.add_argument("--headless")
    if isinstance(options, webdriver.FirefoxOptions):
        options.set_preference("browser.download.folderList", 2)
        options.set_preference("browser.download.dir", str(downloads))
        options.set_preference("browser.download.alwaysOpenPanel", False)
        options.set_preference("security.fileuri.strict_origin_policy", True)  # as users have it
        return webdriver.Firefox(options, webdriver.FirefoxService(_which("geckodriver")))
    for flag in ["--hide-scrollbars", "--disable-component-update", *["--no-sandbox"] * _is_root()]:
        options.add_argument(flag)
    allowed = {"profile.default_content_setting_values.automatic_downloads": 1}
    options.add_experimental_option("prefs", allowed | {"download.default_directory": str(downloads)})
    return webdriver.Chrome(options, webdriver.ChromeService(_which("chromedriver")))


def main() -> None:
    def run(*command: str) -> None:
        subprocess.run(command, check=True)

    missing = [package for package, names in _DEBIAN.items() if not _which(*names)]
    if missing and _which("apt-get") and _is_root() and "ID=debian" in Path("/etc/os-release").read_text().split():
        run("apt-get", "update", "-qq")
        run("apt-get", "install", "-qqy", "--no-install-recommends", *missing)
    if not _which("geckodriver") and _which("micromamba"):
        run("micromamba", "create", "-qy", "--override-channels", "-c", "conda-forge", "-p", str(_CONDA), "geckodriver")
    with sync_playwright() as playwright:
        if not find(playwright):
            run(sys.executable, "-m", "playwright", "install", "chromium")
    os.environ["SE_OFFLINE"] = "false"
    for name, program in zip(BROWSERS, ("chromedriver", "geckodriver"), strict=True):
        if not _which(program):
            driver(name, Path.cwd()).quit()


if __name__ == "__main__":
    main()
