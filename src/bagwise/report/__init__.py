"""Figures, findings and the HTML page: results in, pictures and text out."""
