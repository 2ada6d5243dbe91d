"""The default recipe on sentences about several people, their motion and their timing, scored by the data's own script."""

import shutil
import subprocess
import sys

import sayseg

from common import arguments


def run(data, cache):
    """Return the answers, and the output folder."""
    out = cache / "crowds"
    return sayseg.run(data / "crowds", out=out, cache=cache), out


def main():
    options = arguments(__doc__).parse_args()
    _, out = run(options.data, options.cache)
    mot = options.cache / "crowds-mot"
    shutil.rmtree(mot, ignore_errors=True)
    sayseg.export(out, mot, format="mot")
    subprocess.run([sys.executable, options.data / "score_hard.py", options.data / "crowds", out, mot], check=True)


if __name__ == "__main__":
    main()
