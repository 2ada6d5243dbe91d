"""The output folder: what a run stores there, and how every command reads it."""
