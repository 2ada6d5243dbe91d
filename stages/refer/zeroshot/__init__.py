"""The default referrer, which needs no training on referring expressions."""
