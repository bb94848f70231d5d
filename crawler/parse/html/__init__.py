"""An HTML page's tree, and the scan for its canonical link."""
