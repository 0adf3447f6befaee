"""Knowledge bases of PDF and HTML files, through the command line."""

import pytest
from pypdf import PdfWriter
from pypdf.generic import DecodedStreamObject, DictionaryObject, NameObject

from eval_assets_tests.support.project import PROMPT, cases

DRAWINGS = {"": b"0 0 99 99 re f", "a scan": b"BI /W 1 /H 1 /BPC 8 /CS /G ID x EI Q"}


def pdf_object(**members):
    return DictionaryObject({NameObject(f"/{key}"): value for key, value in members.items()})


def write_pdf(path, pages):
    writer = PdfWriter()
    font = pdf_object(
        Type=NameObject("/Font"), Subtype=NameObject("/Type1"), BaseFont=NameObject("/Helvetica")
    )
    for text in pages:
        page, content = writer.add_blank_page(300, 300), DecodedStreamObject()
        content.set_data(DRAWINGS.get(text) or f"BT /F1 12 Tf 20 200 Td ({text}) Tj ET".encode())
        page[NameObject("/Resources")] = pdf_object(Font=pdf_object(F1=font))
        page.replace_contents(content)
    writer.write(path)


@pytest.fixture
def documents(project):
    project.golden(cases(1))
    project.configure(judge=None, target={"model": "bot", "prompt": PROMPT, "retrieval": {"index": "kb"}})
    (project.path / "kb").mkdir()
    return project.path / "kb"


def test_the_model_sees_the_text_of_pdf_and_html_files(project, documents):
    write_pdf(documents / "returns.PDF", ["", "A question of returns takes 30 days."])
    page = "<style>p{color:red}</style><h1>Caf&eacute;</h1><p>Any <b>question</b> is free.<script>track()</script>"
    project.write("kb/faq.html", page)
    project.write("kb/faq_files/app.js", "question(track)")
    project.run()
    [request] = project.server.requests
    assert "A question of returns takes 30 days." in request.text
    assert "Café\n\nAny question is free." in request.text
    assert "track" not in request.text and "color" not in request.text


@pytest.mark.parametrize("pages", [[""], ["A typed cover", "", ""]])
def test_a_scanned_pdf_is_named(project, documents, pages):
    write_pdf(documents / "scan.pdf", pages)
    outcome = project.cli("run")
    assert outcome.code == 2 and "kb/scan.pdf: this PDF has no text" in outcome.err


def test_one_scanned_page_is_named(project, documents):
    write_pdf(documents / "scan.pdf", ["Typed", "a scan"])
    assert "kb/scan.pdf: this PDF has no text on page 2" in project.cli("run").err
