"""Making records and rows durable together, and repairing what a crash leaves."""
