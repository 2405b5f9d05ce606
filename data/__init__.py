"""The bundled cohort, shipped inside the package."""
