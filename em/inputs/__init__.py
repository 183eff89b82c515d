"""From what users bring to checked arrays."""
