"""The console script."""

from sayseg.pipeline.cli import main

__all__ = ["main"]

if __name__ == "__main__":
    main()
