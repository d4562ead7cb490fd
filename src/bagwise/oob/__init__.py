"""Questions put to a fitted ensemble."""
