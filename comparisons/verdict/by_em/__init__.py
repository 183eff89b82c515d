"""What the checks ask of EM itself: its steps, its further searches, and its fits of nested models."""
