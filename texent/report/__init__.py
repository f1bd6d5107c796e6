"""Formatting and export of results: tables, figures, HTML and CSV."""
