"""Packs the release builds of the named targets into target/dist. scripts/release runs this."""

import hashlib
import json
import os
import shutil
import subprocess
import sys
import tempfile
import tomllib
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from elftools.elf.elffile import ELFFile
from elftools.elf.gnuversions import GNUVerNeedSection

ROOT = Path(__file__).resolve().parent.parent
DIST = ROOT / "target/dist"
VERSION: str = tomllib.loads((ROOT / "Cargo.toml").read_text())["workspace"]["package"]["version"]
PYTHON_SOURCE = ROOT / "packaging/python"
PROJECT: dict[str, Any] = tomllib.loads((PYTHON_SOURCE / "pyproject.toml").read_text())["project"]
NEWEST_GLIBC = (2, 28)
SHIPPED_CRATES = {"cranepipe-cli", "cts-runner"}
LICENCE_FILES = ("licen", "copying", "notice", "copyright", "unlicense")


@dataclass(frozen=True)
class Platform:
    target: str
    name: str
    wheel_tag: str
    # Windows has none.
    debian_architecture: str | None

    @property
    def is_linux(self) -> bool:
        return self.debian_architecture is not None

    @property
    def build(self) -> Path:
        return ROOT / "target" / self.target / "release"

    def program(self, name: str) -> Path:
        return self.build / (name if self.is_linux else f"{name}.exe")

    @property
    def programs(self) -> list[Path]:
        return [self.program("cranepipe"), self.program("cts-runner")]

    @property
    def library(self) -> Path:
        return (
            self.build / "deps" / ("libcranepipe_icd.so" if self.is_linux else "cranepipe_icd.dll")
        )


PLATFORMS = [
    Platform("x86_64-unknown-linux-gnu", "x86_64-linux", "manylinux_2_28_x86_64", "amd64"),
    Platform("aarch64-unknown-linux-gnu", "aarch64-linux", "manylinux_2_28_aarch64", "arm64"),
    Platform("x86_64-pc-windows-gnu", "x86_64-windows", "win_amd64", None),
]


def run(*command: str | Path) -> str:
    return subprocess.run(command, cwd=ROOT, check=True, stdout=subprocess.PIPE, text=True).stdout


def write(path: Path, text: str) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text, encoding="utf-8")


def copy(files: list[Path], folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for file in files:
        shutil.copy(file, folder)


def needed_glibc(path: Path) -> tuple[int, ...]:
    """The newest version of glibc that a program or a library asks for."""
    with path.open("rb") as file:
        needs = ELFFile(file).get_section_by_name(".gnu.version_r")
        assert isinstance(needs, GNUVerNeedSection)
        names = [version.name for _, versions in needs.iter_versions() for version in versions]
    numbers = [name.removeprefix("GLIBC_") for name in names if name.startswith("GLIBC_")]
    return max(tuple(map(int, number.split("."))) for number in numbers)


def check(platform: Platform) -> None:
    if platform.library.read_bytes() not in platform.program("cranepipe").read_bytes():
        sys.exit(f"the command for {platform.target} carries another build of the driver")
    for file in [*platform.programs, platform.library] if platform.is_linux else []:
        if (version := needed_glibc(file)) > NEWEST_GLIBC:
            sys.exit(f"{file} needs glibc {'.'.join(map(str, version))}")


def dependencies(platform: Platform) -> list[dict[str, Any]]:
    """The crates of other projects that are linked into the programs."""
    command = ["cargo", "metadata", "--locked", "--format-version=1", "--filter-platform"]
    metadata = json.loads(run(*command, platform.target))
    packages = {package["id"]: package for package in metadata["packages"]}
    edges = {node["id"]: node["deps"] for node in metadata["resolve"]["nodes"]}
    pending = [key for key, package in packages.items() if package["name"] in SHIPPED_CRATES]
    reached = set()
    while pending:
        if (key := pending.pop()) not in reached:
            reached.add(key)
            for edge in edges[key]:
                if any(use["kind"] is None for use in edge["dep_kinds"]):
                    pending.append(edge["pkg"])
    foreign = [packages[key] for key in reached if packages[key]["source"]]
    return sorted(foreign, key=lambda package: (package["name"], package["version"]))


def licences(platform: Platform) -> str:
    """Each crate with its licence's name, and then each distinct text with the crates that use it."""
    lines = [
        "cranepipe is linked with Rust's standard library (MIT OR Apache-2.0) and these crates.",
        "",
    ]
    users: dict[str, list[str]] = {}
    for package in dependencies(platform):
        name = f"{package['name']} {package['version']}"
        source = f"https://crates.io/crates/{package['name']}/{package['version']}"
        lines.append(f"{name}: {package['license']}; source at {source}")
        for file in sorted(Path(package["manifest_path"]).parent.iterdir()):
            if file.is_file() and file.name.lower().startswith(LICENCE_FILES):
                users.setdefault(file.read_text("utf-8", "replace").strip(), []).append(name)
    for text, names in users.items():
        lines += ["", "=" * 79, ", ".join(names), "=" * 79, "", text]
    return "\n".join(lines) + "\n"


def manifest(library: str) -> str:
    """The repository's manifest, with another path to the library."""
    contents = json.loads((ROOT / "packaging/cranepipe_icd.json").read_text())
    contents["ICD"]["library_path"] = library
    return json.dumps(contents, indent=4) + "\n"


def pack_archive(platform: Platform, notices: list[Path], stage: Path) -> None:
    name = f"cranepipe-{VERSION}-{platform.name}"
    folder = stage / name
    copy([*platform.programs, platform.library, ROOT / "README.md", *notices], folder)
    here = "./" if platform.is_linux else ".\\"
    write(folder / "cranepipe_icd.json", manifest(here + platform.library.name))
    kind = "gztar" if platform.is_linux else "zip"
    shutil.make_archive(str(DIST / name), kind, stage, name, owner="root", group="root")


def pack_wheel(platform: Platform, notices: list[Path], stage: Path) -> None:
    name = f"{PROJECT['name']}-{VERSION}"
    shutil.copytree(
        PYTHON_SOURCE / "cranepipe",
        stage / "cranepipe",
        ignore=shutil.ignore_patterns("__pycache__"),
    )
    copy([platform.program("cranepipe")], stage / f"{name}.data/scripts")
    about = stage / f"{name}.dist-info"
    copy(notices, about / "licenses")
    fields = [
        "Metadata-Version: 2.4",
        f"Name: {PROJECT['name']}",
        f"Version: {VERSION}",
        f"Summary: {PROJECT['description']}",
        f"License-Expression: {PROJECT['license']}",
        f"Requires-Python: {PROJECT['requires-python']}",
        *(f"License-File: {notice.name}" for notice in notices),
    ]
    write(about / "METADATA", "\n".join(fields) + "\n")
    tag = f"py3-none-{platform.wheel_tag}"
    write(
        about / "WHEEL",
        f"Wheel-Version: 1.0\nGenerator: cranepipe\nRoot-Is-Purelib: false\nTag: {tag}\n",
    )
    plugin = PROJECT["entry-points"]["pytest11"]["cranepipe"]
    write(about / "entry_points.txt", f"[pytest11]\ncranepipe = {plugin}\n")
    run(sys.executable, "-m", "wheel", "pack", "--dest-dir", DIST, stage)


def pack_deb(platform: Platform, notices: list[Path], stage: Path) -> None:
    copy(platform.programs, stage / "usr/bin")
    copy([platform.library], stage / "usr/lib/cranepipe")
    (stage / "usr/lib/cranepipe" / platform.library.name).chmod(0o644)
    write(
        stage / "usr/share/vulkan/icd.d/cranepipe_icd.json",
        manifest(f"/usr/lib/cranepipe/{platform.library.name}"),
    )
    write(
        stage / "usr/share/doc/cranepipe/copyright",
        "\n\n".join(notice.read_text("utf-8") for notice in notices),
    )
    kibibytes = sum(file.stat().st_size for file in stage.rglob("*") if file.is_file()) // 1024
    fields = [
        "Package: cranepipe",
        f"Version: {VERSION}",
        f"Architecture: {platform.debian_architecture}",
        "Maintainer: The cranepipe project",
        f"Installed-Size: {kibibytes}",
        f"Depends: libc6 (>= {'.'.join(map(str, NEWEST_GLIBC))})",
        "Recommends: libvulkan1",
        "Provides: vulkan-icd",
        "Section: graphics",
        "Priority: optional",
        f"Description: {PROJECT['description']}",
        " It runs shaders on the host's cores, to render and test where there is no GPU.",
    ]
    write(stage / "DEBIAN/control", "\n".join(fields) + "\n")
    # Every dpkg reads gzip, and quickly.
    run("dpkg-deb", "-Zgzip", "--root-owner-group", "--build", stage, DIST)


def pack(platform: Platform) -> None:
    check(platform)
    with tempfile.TemporaryDirectory() as temporary:
        scratch = Path(temporary)
        third_party = scratch / "THIRD-PARTY-LICENSES"
        write(third_party, licences(platform))
        notices = [ROOT / "LICENSE-MIT", ROOT / "LICENSE-APACHE", third_party]
        pack_archive(platform, notices, scratch / "archive")
        pack_wheel(platform, notices, scratch / "wheel")
        if platform.is_linux:
            pack_deb(platform, notices, scratch / "deb")


def main() -> None:
    os.umask(0o022)
    DIST.mkdir(parents=True)
    for platform in PLATFORMS:
        if platform.target in sys.argv[1:]:
            pack(platform)
    sums = "".join(
        f"{hashlib.sha256(file.read_bytes()).hexdigest()}  {file.name}\n"
        for file in sorted(DIST.iterdir())
    )
    write(DIST / "SHA256SUMS", sums)
    print(sums, end="")


if __name__ == "__main__":
    main()
