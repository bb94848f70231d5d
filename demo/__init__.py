"""`make demo`: a small site on loopback, crawled twice."""
