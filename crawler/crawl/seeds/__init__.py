"""Bringing the store in line with the seed list and the settings."""
