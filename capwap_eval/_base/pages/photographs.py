"""Photographs small enough to sit inside a page."""

import base64
import io
from collections.abc import Mapping

from capwap_eval._base.errors import InputError, counted, warn
from capwap_eval._base.images import ImageSource
from capwap_eval._base.progress import progress


def embedded(sources: Mapping[str, ImageSource], pixels: int) -> dict[str, str]:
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
                image.save(content, "JPEG", quality=70, optimize=True)
                urls[key] = f"data:image/jpeg;base64,{base64.b64encode(content.getvalue()).decode()}"
            bar.update()
    if problems:
        warn(f"The page lacks {counted(len(problems), 'photograph')}. {problems[0]}")
    return urls
