"""The cross-check: is the EM result right, and does the posterior tell the same story?"""
