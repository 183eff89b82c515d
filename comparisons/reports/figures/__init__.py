"""Each function takes a result and returns a Matplotlib figure, without pyplot."""
