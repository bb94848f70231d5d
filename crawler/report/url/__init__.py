"""What `show` tells of one URL."""
