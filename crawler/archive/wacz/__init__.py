"""Packing captures into a WACZ file."""
