"""trafilatura, imported quietly. That takes long and `--fast` does without it, so import this where it is used."""

import logging
import warnings

with warnings.catch_warnings(action="ignore"):  # Its downloader, which is not used here, misses a SOCKS library.
    from trafilatura import bare_extraction, extract_metadata

__all__ = ["bare_extraction", "extract_metadata"]

# They log each page that they make nothing of. The summary of `text` counts those.
for _name in ("trafilatura", "htmldate", "courlan"):
    logging.getLogger(_name).setLevel(logging.CRITICAL)
