"""What a crawl tells while it runs and when it exits: its log, progress, summaries and metrics."""
