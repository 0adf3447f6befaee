"""Built-in retrieval, as the model on the other end sees it."""

import unicodedata

import pytest

from eval_assets_tests.support.project import PROMPT

DOCUMENTS = {
    "refunds.md": "# Refunds\n\nA refund reaches your card in five days.",
    "account/passwords.md": "# Passwords\n\nReset a forgotten password from the sign-in page.",
    "café.txt": "Our café serves soup at noon.",
    "shipping.txt": "配送には三日かかります。",
}


def retrieve(project, questions, **settings):
    """A bot that answers with the passages that it was given."""
    for name, text in DOCUMENTS.items():
        project.write(f"kb/{name}", text)
    project.server.reply = lambda request: request.messages[0]["content"]
    project.prompt("Found:{% for p in passages %} [{{ p.source }}] {{ p.text }}{% endfor %}")
    project.golden([{"id": text, "input": text, "expected": "Found"} for text in questions])
    retrieval = {"index": "kb", "top_k": 1, **settings}
    project.configure(target={"model": "bot", "prompt": PROMPT, "retrieval": retrieval}, judge=None)


def sources(project):
    project.run()
    return {row["case_id"]: row["sources"] for row in project.sql("select case_id, sources from cases")}


def test_keywords_find_the_document_in_any_script_and_nothing_for_unknown_words(project):
    wanted = {
        "When is my REFUND due?": ["refunds.md"],
        "forgotten password": ["account/passwords.md"],
        "配送は何日ですか": ["shipping.txt"],
        "zebra": [],
    }
    retrieve(project, wanted)
    assert sources(project) == wanted


def test_embeddings_find_a_document_that_shares_no_word_with_the_question(project):
    wanted = {"When do I get my money back?": ["refunds.md"], "Where can I eat lunch?": ["café.txt"]}
    retrieve(project, wanted, embedding="sentence-transformers/all-MiniLM-L6-v2")
    assert sources(project) == wanted


def test_embeddings_read_a_passage_to_its_end(project):
    question = "How long is the guarantee on a laptop?"
    retrieve(project, [question], embedding="sentence-transformers/all-MiniLM-L6-v2")
    project.write("kb/terms.md", "x, " * 200 + "Every laptop has a warranty. It lasts two years. " * 7)
    assert sources(project) == {question: ["terms.md"]}


def test_a_long_document_is_cut_between_sentences(project):
    retrieve(project, ["warranty"], chunk_size=40)
    project.write(
        "kb/terms.md", "Prices include all taxes. The warranty lasts two years. Parcels are insured."
    )
    [case] = project.run()["cases"]
    assert case["output"] == "Found: [terms.md] The warranty lasts two years."


def test_an_edited_document_calls_again_only_the_cases_whose_passages_changed(project):
    retrieve(project, ["refund", "password", "soup"])
    before = project.run()["tuple"]
    assert project.calls == (3, 0)
    project.write("kb/refunds.md", "A refund takes nine days.")
    after = project.run()["tuple"]
    assert [part for part in before if before[part] != after[part]] == ["retrieval"]
    [request] = project.server.requests
    assert "nine days" in request.text


def test_saving_the_documents_on_another_system_makes_no_new_version(project):
    retrieve(project, ["refund"])
    before = project.run()["tuple"]
    for name, text in DOCUMENTS.items():
        project.write(
            f"kb/{name}", "\ufeff" + unicodedata.normalize("NFD", text).replace("\n", "\r\n") + "\r\n"
        )
    for clutter in (".DS_Store", "Thumbs.db", "refunds.md~", "logo.png"):
        project.write(f"kb/{clutter}", "\0")
    assert project.run()["tuple"] == before


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("manual.pdf", b"%PDF-1.7", "kb/manual.pdf: this PDF is damaged"),
        ("old.txt", "Menu\ncafé".encode("cp1252"), "kb/old.txt, line 2: this is not UTF-8"),
    ],
)
def test_a_document_that_is_not_text_is_refused_before_any_call(project, name, content, message):
    retrieve(project, ["refund"])
    (project.path / "kb" / name).write_bytes(content)
    outcome = project.cli("run")
    assert (outcome.code, project.calls) == (2, (0, 0))
    assert message in outcome.err


@pytest.mark.parametrize(
    ("index", "message"),
    [("missing", "does not exist"), ("kb/refunds.md", "not a folder"), ("blank", "no text to retrieve")],
)
def test_an_index_with_no_documents_is_refused(project, index, message):
    project.write("blank/empty.md", "\n")
    retrieve(project, ["refund"], index=index)
    outcome = project.cli("run")
    assert outcome.code == 2
    assert message in outcome.err
