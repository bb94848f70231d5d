"""Where URLs come from: seed lists, links and sitemaps, within a scope."""
