"""Stage 1, for spoken queries: from a recording to words."""
