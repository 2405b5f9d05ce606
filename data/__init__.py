"""The bundled cohort and the table of human genes, shipped inside the package."""
