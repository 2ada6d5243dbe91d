"""Stage 1: find the object that a query means."""
