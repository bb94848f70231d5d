"""WARC files: choosing, writing, indexing, uploading and reading records."""
