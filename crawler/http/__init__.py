"""HTTP/1.1 as bytes in and values out, with no I/O."""
