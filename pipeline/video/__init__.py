"""Finding, reading, trimming and writing videos."""
