"""Random-subset model averaging (Rahardiantoro et al. 2019)."""
