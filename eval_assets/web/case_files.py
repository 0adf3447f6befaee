"""Showing the files of cases, in the workbench and in the HTML report."""

import base64
import re
from collections.abc import Callable, Iterator
from io import BytesIO
from pathlib import PurePath

from markupsafe import Markup

from eval_assets.core.case_files import PICTURES, CaseFile, data_url, inline_files, model_type
from eval_assets.core.cases import Message

PREVIEW_SIDE = 640  # pixels
# Only `shown_file` writes this, since users' text is escaped.
LINK = re.compile(rb'<a class="file" href="/files/([0-9a-f]{64})[.\w]*">(<img)?.*?</a>')


def shown_file(file: CaseFile) -> Markup:
    """Link to a stored file, with the picture if it is one."""
    suffix = PurePath(file["path"]).suffix.lower()
    address = f"/files/{file['sha256']}{suffix if model_type(file['path']) else ''}"
    shown = Markup('<img src="{}" alt="A picture of the case" loading="lazy">').format(address)
    return Markup('<a class="file" href="{}">{}</a>').format(
        address, shown if suffix in PICTURES else "Download"
    )


def shown_inline(messages: list[Message]) -> Iterator[Markup]:
    """Give a small picture, or else nothing, for each file that is written into messages. No URL is fetched."""
    for part in inline_files(messages):
        link = part.get("image_url")
        encoded = str(link.get("url") if isinstance(link, dict) else link).partition(";base64,")[2]
        try:
            yield Markup(_preview(base64.b64decode(encoded)).decode())
        except ValueError:
            yield Markup()


def with_previews(page: bytes, read: Callable[[str], bytes | None], room: int) -> bytes:
    """Replace a page's links to the workbench with small pictures, from the top, while it stays within `room`."""
    left = room - len(LINK.sub(b"", page))

    def preview(link: re.Match[bytes]) -> bytes:
        nonlocal left
        picture = _preview(read(link[1].decode())) if link[2] and left > 0 else b""
        left -= len(picture)
        return picture if left > 0 else b""

    return LINK.sub(preview, page)


def _preview(content: bytes | None) -> bytes:
    from PIL import Image, ImageOps

    small = BytesIO()
    try:
        with Image.open(BytesIO(content or b""), formats=["PNG", "JPEG", "GIF", "WEBP"]) as picture:
            picture.thumbnail((PREVIEW_SIDE, PREVIEW_SIDE))
            ImageOps.exif_transpose(picture).save(small, "WEBP")
    except Exception:  # each format has error types of its own, and the report still names the file
        return b""
    url = data_url("image/webp", small.getvalue())
    return f'<span class="file"><img src="{url}" alt="A picture of the case"></span>'.encode()
