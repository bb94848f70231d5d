"""A PDF's text, and what a bad PDF may cost."""

import random
from concurrent.futures import ThreadPoolExecutor

from support.pdfs import endless_pdf, locked_pdf, pdf

from crawler.parse.pdf import Fault, PdfText, is_pdf, pdf_text


def test_pages_and_what_the_file_says_of_itself():
    content = pdf("The fee is 12 €.\nZürich", "", "Two", info="/Title(Tides)/Author(Ann)/CreationDate(D:20260102)")
    assert pdf_text(content) == PdfText("The fee is 12 €.\nZürich\n\nTwo", "Tides", "Ann", "D:20260102")


def test_a_hyphen_at_the_end_of_a_line_stays_only_if_it_belongs_to_the_word():
    content = pdf("A well-known har-\nbour, a well-\nknown wall in Baden-\nBaden")
    assert pdf_text(content).text == "A well-known harbour, a well-known wall in Baden-Baden"


def test_each_cause_of_no_text_is_told_apart():
    found = [pdf_text(content) for content in (pdf(""), locked_pdf(), b"%PDF-1.4 and no more", b"")]
    assert found == [PdfText(fault=fault) for fault in (None, Fault.ENCRYPTED, Fault.BROKEN, Fault.BROKEN)]


def test_an_endless_pdf_gives_its_start_and_costs_only_itself():
    assert pdf_text(endless_pdf("First"), cpu_seconds=0.5) == PdfText("First", fault=Fault.TOO_COSTLY)
    assert pdf_text(pdf("Next")) == PdfText("Next")


def test_damage_never_raises():
    chance, whole = random.Random(1), pdf("One", "Two", info="/Title<FEFFD800>")
    for _ in range(100):
        content = bytearray(whole[: chance.randrange(len(whole) // 2, 2 * len(whole))])
        for _ in range(3):
            content[chance.randrange(len(content))] = chance.randrange(256)
        assert pdf_text(bytes(content)).fault in (None, Fault.BROKEN)


def test_threads_get_their_own_answers():
    words = [f"Page {number}" for number in range(20)]
    with ThreadPoolExecutor(4) as threads:
        assert [found.text for found in threads.map(pdf_text, map(pdf, words))] == words


def test_a_pdf_is_known_by_its_signature():
    assert is_pdf("application/octet-stream", pdf("a"))
    assert is_pdf("application/pdf", b"\r\n" + pdf("a"))
    assert not is_pdf("application/pdf", b"<html>Not found")
    assert not is_pdf("text/plain", b"A PDF starts with %PDF-1.4")
