"""The command line, from a checkout: python run_pipeline.py run clip.mp4 --text "the dog" --out out"""

from pathlib import Path

import sayseg

# Installing makes pipeline/ into sayseg.pipeline, and so on. This does the same for a checkout that is not installed.
sayseg.__path__.append(str(Path(__file__).resolve().parent))

if __name__ == "__main__":
    from sayseg.pipeline.cli import main

    main()
