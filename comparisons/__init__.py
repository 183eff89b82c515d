"""Everything that needs both EM and PyMC."""
