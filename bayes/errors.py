"""What can be wrong with what a user gives."""


class FamilyError(ValueError):
    """A family that cannot be made into a PyMC model of the data."""


class PriorError(FamilyError):
    """A prior that cannot be used."""


class ModelError(ValueError):
    """A user's own `pm.Model` that cannot be read, or estimates that do not fit it."""
