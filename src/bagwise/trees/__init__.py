"""The Numba tree engine: arrays in, arrays out."""
