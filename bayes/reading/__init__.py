"""Reading a `pm.Model` that a user wrote."""
