import os
import subprocess
import sys
from pathlib import Path

import pytest

from support import ROOT, caad, leaderboard


@pytest.mark.slow
def test_the_wheel_plays_outside_the_checkout(small_contest):
    pip = [sys.executable, "-m", "pip", "install", "--quiet", "--no-deps", "--target=site"]
    subprocess.run([*pip, ROOT], check=True)
    packages = {path.name for path in Path("site").iterdir() if path.suffix != ".dist-info"}
    assert packages == {"bin", "caad", "caadkit"}
    assert Path("site/caad/shipped/docker/Dockerfile").is_file()

    env = {"PYTHONPATH": os.fspath(Path("site").resolve())}
    assert f"{env['PYTHONPATH']}/caad/shipped" in caad("list", env=env)
    Path("t.toml").write_text("[attacks.random_noise]")
    caad("run", "t.toml", "--dataset=data", "--out=out", env=env)
    assert leaderboard()["attack", "random_noise"]["status"] == "ok"
