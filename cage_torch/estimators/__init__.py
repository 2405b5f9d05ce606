"""The Python interface: scikit-learn estimators and plain functions over the methods."""
