"""Adds `pytest --cranepipe`, which runs the tests on cranepipe."""

import os

import pytest

import cranepipe


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addoption("--cranepipe", action="store_true", help="use cranepipe as the Vulkan driver")


def pytest_load_initial_conftests(early_config: pytest.Config) -> None:
    """Select the driver before any conftest.py can open Vulkan."""
    if early_config.known_args_namespace.cranepipe:
        try:
            cranepipe.select()
        except (OSError, RuntimeError) as error:
            raise pytest.UsageError(str(error)) from error


def pytest_report_header(config: pytest.Config) -> list[str]:
    if config.getoption("cranepipe"):
        return [f"Vulkan driver: {os.environ['VK_DRIVER_FILES']}"]
    return []
