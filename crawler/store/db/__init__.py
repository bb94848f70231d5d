"""The two databases, and opening and copying them."""
