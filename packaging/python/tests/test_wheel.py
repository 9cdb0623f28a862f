"""Tests of the installed wheel. Run them with `pytest --cranepipe`."""

import os
import subprocess
import sys
from pathlib import Path

import cranepipe


def test_the_option_selects_the_driver() -> None:
    assert Path(os.environ["VK_DRIVER_FILES"]) == cranepipe.manifest()


def test_the_module_renders_the_demo(tmp_path: Path) -> None:
    command = [sys.executable, "-m", "cranepipe", "demo", "--size", "64x32"]
    subprocess.run(command, cwd=tmp_path, check=True)
    assert (tmp_path / "demo.png").read_bytes().startswith(b"\x89PNG")


def test_the_module_passes_the_exit_status_on() -> None:
    command = [sys.executable, "-m", "cranepipe", "run", "--", "sh", "-c", "exit 7"]
    assert subprocess.run(command, check=False).returncode == 7
