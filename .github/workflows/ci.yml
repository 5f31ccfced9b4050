name: CI

on:
  push:
    branches: [main]
    tags: ["v*"]
  pull_request:

permissions:
  contents: read

defaults:
  run:
    shell: bash

env:
  RUSTUP_TOOLCHAIN: "1.95"

jobs:
  linux:
    runs-on: ubuntu-24.04
    timeout-minutes: 90
    # Debian has Chromium as a plain package. The sandbox and the lab need to make namespaces.
    container:
      image: node:20-bookworm
      options: --privileged
    steps:
      - uses: actions/checkout@v4
      - run: git config --global --add safe.directory "$PWD"
      - uses: dtolnay/rust-toolchain@1.95
        with:
          components: clippy, rustfmt
          targets: aarch64-apple-darwin, x86_64-pc-windows-msvc
      - uses: mamba-org/setup-micromamba@v2
      - run: .ci/run

  portable:
    strategy:
      fail-fast: false
      matrix:
        system: [macos-15, windows-2025]
    runs-on: ${{ matrix.system }}
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v4
      - uses: dtolnay/rust-toolchain@1.95
      - run: tests/run portable

  package:
    if: github.ref_type == 'tag'
    needs: [linux, portable]
    strategy:
      matrix:
        # A Linux binary needs at least the libc that it was built with.
        system: [ubuntu-22.04, ubuntu-22.04-arm, macos-15, macos-15-intel, windows-2025]
    runs-on: ${{ matrix.system }}
    steps:
      - uses: actions/checkout@v4
      - uses: dtolnay/rust-toolchain@1.95
      - env:
          KEY: ${{ vars.MINISIGN_PUBLIC_KEY }}
          MAINTAINER: ${{ vars.MAINTAINER }}
        run: |
          site=$GITHUB_SERVER_URL/$GITHUB_REPOSITORY
          binary=$(.ci/release/build "${GITHUB_REF_NAME#v}" "$site/tree/$GITHUB_SHA" \
            "$site/releases/latest/download/release.json" "${KEY:?Set the variable MINISIGN_PUBLIC_KEY.}")
          tests/smoke "$binary"
          .ci/release/package "$binary" "$MAINTAINER"
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.system }}
          path: dist

  # A draft, because the signing key stays with a person. See docs/updates.md.
  release:
    needs: package
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/checkout@v4
      - uses: actions/download-artifact@v4
        with:
          path: dist
          merge-multiple: true
      - env:
          GH_TOKEN: ${{ github.token }}
        run: |
          .ci/release/installers dist "${GITHUB_REF_NAME#v}" \
            "$GITHUB_SERVER_URL/$GITHUB_REPOSITORY/releases/download/$GITHUB_REF_NAME"
          gh release create "$GITHUB_REF_NAME" --draft --verify-tag --generate-notes dist/*
