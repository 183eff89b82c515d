"""Someone's EM steps, beside the exact steps that their own PyMC model gives."""
