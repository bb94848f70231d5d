"""HTTP messages, their codings, and robots.txt."""
