"""The built-in examples."""
