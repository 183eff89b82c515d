"""The four checks, and the two searches behind them. Those of an optimum need only a twin and an `Estimate`."""
