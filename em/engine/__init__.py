"""The EM step, and the loop that repeats it."""
