"""Selects cranepipe, a Vulkan driver that needs no GPU, for a Python program."""

import os
import subprocess
from importlib import metadata
from pathlib import Path

__all__ = ["command", "manifest", "select"]

# Loader settings that would add another driver or hide ours.
_COMPETING = ("VK_ADD_DRIVER_FILES", "VK_LOADER_DRIVERS_SELECT", "VK_LOADER_DRIVERS_DISABLE")


def command() -> Path:
    """Return the `cranepipe` executable that was installed with this package."""
    for file in metadata.files("cranepipe") or []:
        if file.name == "cranepipe":
            return Path(file.locate()).resolve()
    raise FileNotFoundError("the cranepipe package was installed without its executable")


def manifest() -> Path:
    """Unpack the driver if need be, and return the path of its manifest."""
    result = subprocess.run([command(), "manifest"], capture_output=True, check=False)
    if result.returncode != 0:
        raise RuntimeError(os.fsdecode(result.stderr).strip())
    return Path(os.fsdecode(result.stdout).removesuffix("\n"))


def select() -> None:
    """Make cranepipe the only Vulkan driver of this process and its children.

    Call it before the first use of Vulkan.
    """
    os.environ["VK_DRIVER_FILES"] = os.environ["VK_ICD_FILENAMES"] = str(manifest())
    # wgpu otherwise hides a driver that reports no conformance version.
    os.environ["WGPU_ALLOW_UNDERLYING_NONCOMPLIANT_ADAPTER"] = "1"
    for name in _COMPETING:
        os.environ.pop(name, None)
