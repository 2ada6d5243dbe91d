"""report.html: an index of the queries, and a script for each video that the page loads when it is looked at."""
