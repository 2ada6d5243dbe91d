"""From a request to answers: the jobs, the runner that does one video, and the worker pools."""
