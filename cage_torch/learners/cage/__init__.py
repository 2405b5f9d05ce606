"""CAGE (Thompson 2023)."""
