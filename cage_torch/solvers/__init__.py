"""Numerical solvers: tensors in, records out."""
