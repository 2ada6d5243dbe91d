"""python -m sayseg."""

from sayseg.pipeline.cli import main

if __name__ == "__main__":
    main()
