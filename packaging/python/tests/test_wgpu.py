"""wgpu-py, which ignores wgpu's own opt-in to uncertified drivers. Run with `pytest --cranepipe`."""

import os
import struct
import subprocess
import sys

import wgpu  # type: ignore[import-untyped, unused-ignore]

import cranepipe

PRINT_ADAPTER = "import wgpu; print(wgpu.gpu.request_adapter_sync().summary)"
DOUBLING = """
@group(0) @binding(0) var<storage, read_write> numbers: array<u32>;
@compute @workgroup_size(4) fn main(@builtin(local_invocation_index) index: u32) {
    numbers[index] *= 2;
}
"""


def run_unselected(*command: str) -> subprocess.CompletedProcess[str]:
    """Run a command as a job would that is set up for llvmpipe, and not for cranepipe."""
    selecting = ("VK_", "WGPU_", "CRANEPIPE_CONFORMANCE")
    variables = {key: value for key, value in os.environ.items() if not key.startswith(selecting)}
    variables["WGPUPY_WGPU_ADAPTER_NAME"] = "llvmpipe"
    return subprocess.run(command, env=variables, capture_output=True, text=True, check=False)


def our_lines(result: subprocess.CompletedProcess[str]) -> list[str]:
    return [line for line in result.stderr.splitlines() if line.startswith("cranepipe")]


def test_the_option_is_all_that_wgpu_needs() -> None:
    adapter = wgpu.gpu.request_adapter_sync()
    assert adapter.summary == "cranepipe (CPU) via Vulkan"
    device = adapter.request_device_sync()
    data = struct.pack("4I", 1, 2, 3, 4)
    numbers = device.create_buffer_with_data(data=data, usage="STORAGE|COPY_SRC")
    module = device.create_shader_module(code=DOUBLING)
    pipeline = device.create_compute_pipeline(layout="auto", compute={"module": module})
    group = device.create_bind_group(
        layout=pipeline.get_bind_group_layout(0),
        entries=[{"binding": 0, "resource": {"buffer": numbers}}],
    )
    encoder = device.create_command_encoder()
    compute = encoder.begin_compute_pass()
    compute.set_pipeline(pipeline)
    compute.set_bind_group(0, group)
    compute.dispatch_workgroups(1)
    compute.end()
    device.queue.submit([encoder.finish()])
    assert struct.unpack("4I", device.queue.read_buffer(numbers)) == (2, 4, 6, 8)


def test_select_works_after_wgpu_is_imported() -> None:
    program = f"import wgpu.backends.auto, cranepipe; cranepipe.select(); {PRINT_ADAPTER}"
    result = run_unselected(sys.executable, "-c", program)
    assert result.stdout == "cranepipe (CPU) via Vulkan\n", result.stderr
    assert our_lines(result) == []


def test_run_fails_with_the_cure_and_does_not_fall_back() -> None:
    result = run_unselected(str(cranepipe.command()), "run", sys.executable, "-c", PRINT_ADAPTER)
    assert result.returncode != 0, result.stdout
    [line] = our_lines(result)
    assert "`cranepipe run --wgpu`" in line


def test_the_cure_works() -> None:
    run = [str(cranepipe.command()), "run", "--wgpu"]
    result = run_unselected(*run, sys.executable, "-c", PRINT_ADAPTER)
    assert result.stdout == "cranepipe (CPU) via Vulkan\n", result.stderr
    assert our_lines(result) == []


def test_a_check_fails_when_the_program_does_without_an_adapter() -> None:
    program = "import wgpu; wgpu.gpu.enumerate_adapters_sync()"
    result = run_unselected(
        str(cranepipe.command()), "run", "--check", sys.executable, "-c", program
    )
    assert result.returncode == 1
    assert "checked" in our_lines(result)[-1]
