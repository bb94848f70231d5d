"""From a page's markup to its main text.

Extraction libraries are good at telling an article from what surrounds it, and careless with its characters. So the
library only chooses, and the words are taken from the page's own tree:

1. `markup.py` makes the tree hold what a reader can get to see.
2. `lines.py` cuts it into lines, each of which is kept or left out whole.
3. `finders.py` has the library say which lines are the main text, and `choice.py` adds those that it overlooks.
4. `layout.py` writes them as plain text or Markdown.
"""
