"""Starts, and the search among the maxima that they lead to."""
