"""Where finished WARC files are kept: on the disk or in a bucket."""
