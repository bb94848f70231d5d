"""Seed lists, as lines or as tables."""
