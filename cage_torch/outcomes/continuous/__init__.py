"""A measurement, or a long ordered score."""
