"""The public functions, apart so that each imports only what it needs. They return results that show themselves."""
