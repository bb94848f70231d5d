"""What plugs into Scrapy's engine: the assembly, scheduler, downloader, handlers, extensions and workers."""
