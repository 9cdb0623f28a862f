"""Selects cranepipe, a Vulkan driver that needs no GPU, for a Python program."""

import os
import subprocess
from importlib import metadata
from pathlib import Path

__all__ = ["command", "manifest", "select"]


def command() -> Path:
    """Return the `cranepipe` executable that was installed with this package."""
    for file in metadata.files("cranepipe") or []:
        if file.name in ("cranepipe", "cranepipe.exe"):
            return Path(file.locate()).resolve()
    raise FileNotFoundError("the cranepipe package was installed without its executable")


def _ask(question: str) -> str:
    """Return what the command prints for one of its subcommands."""
    result = subprocess.run([command(), question], capture_output=True, check=False)
    if result.returncode != 0:
        raise RuntimeError(os.fsdecode(result.stderr).strip())
    return os.fsdecode(result.stdout)


def manifest() -> Path:
    """Unpack the driver if need be, and return the path of its manifest."""
    return Path(_ask("manifest").removesuffix("\n"))


def select() -> None:
    """Make cranepipe the only Vulkan driver of this process and its children, and wgpu's choice.

    Call it before the first use of Vulkan, or the first request for a wgpu adapter.
    """
    for entry in _ask("environment").removesuffix("\0").split("\0"):
        name, is_set, value = entry.partition("=")
        if is_set:
            os.environ[name] = value
        else:
            os.environ.pop(name, None)
