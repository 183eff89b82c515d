"""The four checks of an estimate, one a file. None runs EM: what they need of it, they ask of an `Estimate`."""
