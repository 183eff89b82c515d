"""Sampling the whole posterior: local moves by Gibbs or NUTS, and jumps by independent proposals."""
