"""Figures as inline SVG. Outcomes and learners draw their own with these parts, and reports lay them out."""
