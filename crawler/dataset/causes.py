"""Why a page or file gives no text, or only a part of it, as the summary of `text` says it."""

from enum import Enum


class Cause(Enum):
    """Each value is a line of the summary, with the noun that is counted."""

    OPTED_OUT = "Left out {} that opted out (--keep-opted-out keeps them)", "page"
    COPY = "Left out {} with the text of another", "page"
    WITHHELD = "Left out {} withheld, or with the text of one that is", "page"
    UNCHANGED = "Left out {} whose text has not changed since that time", "page"
    EMPTY = "Left out {} with no words", "page"
    OTHER_TYPE = "Left out {} of another type than HTML, PDF or plain text", "file"
    TRUNCATED = "Left out {} of which no capture is whole", "file"
    SCAN = "Left out {} with no text layer, such as a scan", "PDF"
    ENCRYPTED = "Left out {} that cannot be opened without a password", "PDF"
    BROKEN = "Left out {} too broken to read", "PDF"
    TOO_COSTLY = "Left out {} past the limits of size, time or memory", "PDF"
    PAGE_CUT = "Read only the start of {}: over PARSE_MAX_SIZE, or badly formed", "page"
    PDF_CUT = "Read only a part of {}: broken, or past the limits of time or memory", "PDF"
