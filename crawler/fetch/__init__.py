"""Getting one response from one server: Scrapy's download handler and what it stands on."""
