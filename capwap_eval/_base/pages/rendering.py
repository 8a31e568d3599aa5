"""Fill a page's template. Every text is escaped, photographs are embedded, and the page can load nothing else."""

import base64
import hashlib
import io
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from capwap_eval._base.errors import InputError, counted, warn
from capwap_eval._base.images import ImageSource
from capwap_eval._base.progress import progress
from capwap_eval._base.version import __version__

_FOLDER = Path(__file__).parent
_ENCODERS: dict[str, dict[str, Any]] = {"JPEG": {"quality": 70, "optimize": True}, "WEBP": {"quality": 55, "method": 2}}


def render(page: str, title: str, data: Any, folder: Path, **context: Any) -> str:
    """`data` is for the page's script. `folder` holds PAGE.html, and any PAGE.css, PAGE-PART.js and PAGE.js.

    A page that imports evidence.html gets its style and script too.
    """
    import jinja2

    parts = ["evidence"] * ('"evidence.html"' in (folder / f"{page}.html").read_text(encoding="utf-8"))

    def joined(suffix: str) -> str:
        own = sorted(folder.glob(f"{page}*.{suffix}"))
        shared = [_FOLDER / f"{name}.{suffix}" for name in ("common", *parts)]
        return "".join(path.read_text(encoding="utf-8") for path in own and shared + own)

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


def embedded(sources: Mapping[str, ImageSource], pixels: int, form: str = "JPEG") -> dict[str, str]:
    """As data URLs, without their files' names or metadata. One that cannot be read is named and left out."""
    urls, problems = {}, []
    with progress(len(sources), "Embedding", "photograph") as bar:
        for key, source in sources.items():
            try:
                image, content = source.open(), io.BytesIO()
            except InputError as error:
                problems.append(str(error))
            else:
                image.thumbnail((pixels, pixels))
                image.info.clear()
                image.save(content, form, **_ENCODERS[form])
                urls[key] = f"data:image/{form.lower()};base64,{base64.b64encode(content.getvalue()).decode()}"
            bar.update()
    if problems:
        warn(f"The page lacks {counted(len(problems), 'photograph')}. {problems[0]}")
    return urls
