"""What every package may use: names, errors, results and events, units, and secrets."""
