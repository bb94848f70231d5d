"""The URLs that pages, style sheets, scripts, sitemaps and feeds refer to."""
