name: CI

on:
  pull_request:
  push:
    branches: [main]
    tags: ["v*"]

permissions:
  contents: read

env:
  CARGO_INCREMENTAL: "0"
  RUSTUP_TOOLCHAIN: 1.95.0

jobs:
  # The tests are written for the validation layer and the shader tools of Debian 12.
  linux:
    strategy:
      fail-fast: false
      matrix:
        runner: [ubuntu-24.04, ubuntu-24.04-arm]
    runs-on: ${{ matrix.runner }}
    container: rust:1.95.0-bookworm
    steps:
      - uses: actions/checkout@v4
      - run: rustup component add clippy rustfmt
      - run: .ci/run

  windows:
    runs-on: windows-2022
    env:
      RUSTUP_TOOLCHAIN: 1.95.0-x86_64-pc-windows-gnu
    steps:
      - uses: actions/checkout@v4
      - uses: msys2/setup-msys2@v2
        with:
          msystem: MINGW64
          path-type: inherit
          install: mingw-w64-x86_64-gcc mingw-w64-x86_64-glslang mingw-w64-x86_64-spirv-tools
      - run: rustup toolchain install --profile minimal "$RUSTUP_TOOLCHAIN"
        shell: bash
      - run: scripts/test-windows
        shell: msys2 {0}

  release:
    if: github.ref_type == 'tag'
    needs: [linux, windows]
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/checkout@v4
      - run: rustup toolchain install --profile minimal "$RUSTUP_TOOLCHAIN"
      - run: scripts/release
      # The action looks for the files under the tag of their version.
      - run: test -f "target/dist/cranepipe-${GITHUB_REF_NAME#v}-x86_64-linux.tar.gz"
      - run: gh release create "$GITHUB_REF_NAME" --verify-tag --generate-notes target/dist/*
        env:
          GH_TOKEN: ${{ github.token }}
