"""Metrics and scoring protocols: masks in, numbers out."""
