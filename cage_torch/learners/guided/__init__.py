"""Guided subsets, the recommended model."""
