"""Scoring, comparing and submitting a run's results."""
