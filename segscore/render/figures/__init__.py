"""Figures, for a paper and for the HTML report alike."""
