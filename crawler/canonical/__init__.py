"""Finding a page's canonical link, and deciding whether its content bears the claim out."""
