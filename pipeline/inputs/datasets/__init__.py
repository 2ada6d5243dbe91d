"""The benchmarks, read as they are downloaded."""
