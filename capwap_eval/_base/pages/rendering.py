"""Fill a page's template. Every text is escaped, and the page can load nothing and run only its own script."""

import base64
import hashlib
from pathlib import Path
from typing import Any

from capwap_eval._base.version import __version__

_FOLDER = Path(__file__).parent


def render(page: str, title: str, data: Any, folder: Path, **context: Any) -> str:
    """`data` is for the page's script, where it has one. `folder` holds the page's own files."""
    import jinja2

    def joined(suffix: str) -> str:
        paths = _FOLDER / f"common.{suffix}", folder / f"{page}.{suffix}"
        return "".join(path.read_text(encoding="utf-8") for path in paths) if paths[1].exists() else ""

    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader([folder, _FOLDER]),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "allow_nan": False}
    script = joined("js")
    return environment.get_template(f"{page}.html").render(
        title=title,
        data=data,
        version=__version__,
        style=joined("css"),
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        **context,
    )
