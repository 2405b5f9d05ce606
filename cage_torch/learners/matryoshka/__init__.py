"""Matryoshka feature selection (Shinmura 2019), with its linear programs."""
