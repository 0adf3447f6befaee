"""The text of a knowledge base's document: PDF, HTML or plain text."""

import logging
import re
import unicodedata
from pathlib import Path
from typing import TYPE_CHECKING

from eval_assets.core.errors import InputError
from eval_assets.core.formatting import some_of
from eval_assets.files.text_files import read_text

if TYPE_CHECKING:
    from pypdf import PageObject

HTML = (".html", ".htm", ".xhtml")
_NOT_TEXT = re.compile(r"\.(docx?|pptx?|xlsx?|od[pst]|rtf|epub|pages|zip|gz|tar|parquet|mp[34])$", re.I)
_LIGATURE = re.compile("[\ufb00-\ufb06]")


def read_document(path: Path, name: str) -> str:
    """Read a document's text, or raise an InputError that names the file."""
    suffix = Path(name).suffix.lower()
    if path.is_file() and suffix == ".pdf":
        text = _pdf_text(path, name)
    elif path.is_file() and suffix in HTML:
        text = _html_text(path)
    elif _NOT_TEXT.search(name) or not path.is_file() or "\0" in (text := read_text(path, name)):
        cure = "Export it in one of these formats, or move it out of the folder."
        raise InputError(f"retrieval reads only text, Markdown, HTML and PDF files. {cure}", file=name)
    return unicodedata.normalize("NFC", text.replace("\0", "")).strip()


def _pdf_text(path: Path, name: str) -> str:
    from pypdf import PdfReader

    logging.getLogger("pypdf").setLevel(logging.CRITICAL)  # it logs each flaw that it reads past
    try:
        read = PdfReader(path).pages
        pages = [page.extract_text().strip() for page in read]
        scans = [str(at + 1) for at, text in enumerate(pages) if not text and _shows_a_picture(read[at])]
    except Exception:  # a damaged file can raise nearly anything
        problem = "this PDF is damaged or needs a password. Export it again, or move it out of the folder."
        raise InputError(problem, file=name) from None
    # A page that shows no picture may be blank on purpose, but not most of them.
    if scans or pages.count("") * 2 > len(pages) or not pages:
        blank = scans or [str(at + 1) for at, text in enumerate(pages) if not text]
        where = f" on page {some_of(blank)}" if any(pages) else ""
        cure = "Run text recognition (OCR) on it, or remove what holds no words."
        raise InputError(f"this PDF has no text{where}, so it is probably scanned. {cure}", file=name)
    text = _LIGATURE.sub(lambda found: unicodedata.normalize("NFKC", found[0]), "\n\n".join(pages))
    return text.encode(errors="replace").decode()  # a font may map a glyph to half a character


def _shows_a_picture(page: "PageObject") -> bool:
    content = page.get_contents()
    return content is not None and any(name in (b"Do", b"INLINE IMAGE") for _, name in content.operations)


def _html_text(path: Path) -> str:
    """As Markdown, so that its headings start passages."""
    from bs4 import BeautifulSoup
    from markdownify import MarkdownConverter

    page = BeautifulSoup(path.read_bytes(), "html.parser")
    for unseen in page.select("script, style, template, noscript, svg, nav"):
        unseen.extract()
    for title in page.select("title"):
        title.name = "p"
    converter = MarkdownConverter(
        heading_style="atx",
        strip=["a", "img", "b", "strong", "i", "em"],
        escape_asterisks=False,
        escape_underscores=False,
    )
    return str(converter.convert_soup(page))
