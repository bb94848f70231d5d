"""The add-on: archiving the spider of another project, which keeps Scrapy's scheduler and middlewares."""
