"""Checking an EM result, or EM code, that came from elsewhere."""
