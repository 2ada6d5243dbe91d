"""The built package, used from outside the checkout."""

import os
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

from samples import DEMO, clip, save_frames

CHECKOUT = DEMO.parent
SCRIPT = """
import sayseg
[answer] = sayseg.run("shot", refer="given", propagate="none", out="out")
print(sayseg.__file__, answer.masks.sum(), all(hasattr(sayseg, name) for name in sayseg.__all__))
"""


def test_the_wheel_is_whole_and_works_beside_a_users_own_pipeline_py(tmp_path):
    shutil.copytree(
        CHECKOUT, "source", ignore=shutil.ignore_patterns(".*", "out", "build", "*.egg-info", "__pycache__")
    )
    install = [sys.executable, "-m", "pip", "install", "--quiet", "--no-deps", "--no-build-isolation", "--no-compile"]
    subprocess.run([*install, "--target", "site", "./source"], check=True)
    for folder in "eval", "pipeline", "stages", "third_party", "weights":
        wanted = {file.relative_to(CHECKOUT) for file in (CHECKOUT / folder).rglob("*.py")}
        assert {file.relative_to("site/sayseg") for file in Path("site/sayseg", folder).rglob("*.py")} == wanted

    frames, red, _ = clip()
    save_frames("shot", frames)
    save_frames("given/shot/0", red)
    Path("pipeline.py").write_text(SCRIPT)
    Path("eval.py").write_text("raise SystemExit('shadowed')")
    # -S leaves out the editable install's hook, so only the wheel's files can be found.
    paths = os.pathsep.join([str(tmp_path / "site"), sysconfig.get_path("purelib")])
    printed = subprocess.check_output([sys.executable, "-S", "pipeline.py"], env=os.environ | {"PYTHONPATH": paths})
    assert printed.decode().strip() == f"{tmp_path / 'site/sayseg/__init__.py'} {red.sum()} True"


def test_a_checkout_runs_without_being_installed():
    environment = os.environ | {"PYTHONPATH": sysconfig.get_path("purelib")}
    printed = subprocess.check_output([sys.executable, "-S", CHECKOUT / "run_pipeline.py", "--help"], env=environment)
    assert b"Usage: sayseg" in printed
