"""A panel: a few genes, and a formula, that stand in for the whole guided model."""
