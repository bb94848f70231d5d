"""Scrapy commands, one file each."""
