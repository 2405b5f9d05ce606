"""The steps and formats behind `read_cohort`."""
