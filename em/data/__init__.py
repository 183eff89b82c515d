"""From what users bring to checked rows."""
