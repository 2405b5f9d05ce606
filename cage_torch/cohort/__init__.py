"""A cohort, and what its sample IDs, gene IDs and annotations mean. NumPy and pandas only."""
