"""WARC files: choosing, writing, indexing, repairing and uploading records."""
