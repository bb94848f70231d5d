"""A crawl as a dataset. Only `formats` may be imported without the `text` and `parquet` extras."""
