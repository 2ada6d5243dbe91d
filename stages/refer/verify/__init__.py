"""Verifiers: vision-language models that answer yes-or-no questions about a crop."""
