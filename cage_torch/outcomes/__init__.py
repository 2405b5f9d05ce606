"""The kinds of thing that a study can predict."""
