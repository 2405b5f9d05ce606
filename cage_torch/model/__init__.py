"""A new cohort to predictions: match genes, transform, check and score."""
