"""What a run reads beside the videos: queries, tables, data sets, noise and recipes."""
