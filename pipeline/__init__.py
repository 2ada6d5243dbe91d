"""Everything around the stages: inputs, recipes, the runner and its cache, outputs and the command line."""
