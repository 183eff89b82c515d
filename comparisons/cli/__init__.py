"""The mixcheck command."""
