"""Facts about LTE and NR, and formulas for geometry, antennas, path loss and rate."""
