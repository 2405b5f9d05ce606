"""The sections of scripts/benchmark.py, one a file."""
