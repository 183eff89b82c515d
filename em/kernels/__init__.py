"""Vector maths and threads."""
