"""Small PDFs, written by hand."""

import zlib

_FONT = b"<</Type/Font/Subtype/Type1/BaseFont/Helvetica/Encoding/WinAnsiEncoding>>"


def pdf(*pages: str, info: str = "", trailer: str = "") -> bytes:
    """A PDF with these texts as its pages. `info` holds entries such as `/Title(Tides)`."""
    lines = (b" ".join(b"(%s) '" % line.encode("cp1252") for line in page.splitlines()) for page in pages)
    return drawn([b"BT /F1 12 Tf 14 TL 20 800 Td %s ET" % each for each in lines], info, trailer)


def endless_pdf(first_page: str) -> bytes:
    """A few kilobytes, whose second page draws a letter 10^12 times through nested forms."""
    first = b"BT /F1 12 Tf 20 800 Td (%s) Tj ET" % first_page.encode()
    forms = [b"/X%d Do " % (level + 1) * 100 for level in range(5)] + [b"BT /F1 12 Tf (a) Tj ET " * 100]
    return drawn([first, b"/X0 Do " * 100], forms=forms)


def drawn(pages: list[bytes], info: str = "", trailer: str = "", forms: list[bytes] | None = None) -> bytes:
    """A PDF from its pages' content streams. The form at index n is named `/Xn`."""
    objects = [b"<</Type/Catalog/Pages 2 0 R>>", b"", b"<<%s>>" % info.encode("latin-1"), b""]
    names = b""
    for number, form in enumerate(forms or []):
        objects.append(_stream(form, b"/Subtype/Form/BBox[0 0 595 842]/Resources 4 0 R"))
        names += b"/X%d %d 0 R" % (number, len(objects))
    objects[3] = b"<</Font<</F1 %s>>/XObject<<%s>>>>" % (_FONT, names)
    kids = b""
    for page in pages:
        objects.append(_stream(page))
        objects.append(
            b"<</Type/Page/Parent 2 0 R/MediaBox[0 0 595 842]/Resources 4 0 R/Contents %d 0 R>>" % len(objects)
        )
        kids += b"%d 0 R " % len(objects)
    objects[1] = b"<</Type/Pages/Kids[%s]/Count %d>>" % (kids, len(pages))
    body, table = b"%PDF-1.4\n", b"0000000000 65535 f \n"
    for number, content in enumerate(objects, 1):
        table += b"%010d 00000 n \n" % len(body)
        body += b"%d 0 obj\n%s\nendobj\n" % (number, content)
    size = len(objects) + 1
    end = b"trailer\n<</Size %d/Root 1 0 R/Info 3 0 R%s>>\nstartxref\n%d\n%%%%EOF\n" % (
        size,
        trailer.encode(),
        len(body),
    )
    return body + b"xref\n0 %d\n" % size + table + end


def locked_pdf() -> bytes:
    """A PDF that no empty password opens."""
    lock = f"/Encrypt<</Filter/Standard/V 1/R 2/P -4/O<{'ab' * 32}>/U<{'cd' * 32}>>>/ID[<00><00>]"
    return pdf("Secret", trailer=lock)


def _stream(content: bytes, entries: bytes = b"") -> bytes:
    packed = zlib.compress(content)
    return b"<<%s/Filter/FlateDecode/Length %d>>\nstream\n%s\nendstream" % (entries, len(packed), packed)
