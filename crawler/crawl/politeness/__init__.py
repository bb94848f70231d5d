"""What a host asks of us: its robots.txt, its waits, and being left alone when it is down."""
