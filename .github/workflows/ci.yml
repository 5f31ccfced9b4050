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
      - uses: actions/checkout@v6
      - run: git config --global --add safe.directory "$PWD"
      - uses: dtolnay/rust-toolchain@1.95
        with:
          components: clippy, rustfmt
          targets: aarch64-apple-darwin, x86_64-pc-windows-msvc
      - uses: mamba-org/setup-micromamba@v2
      - uses: Swatinem/rust-cache@v2
      - uses: actions/cache@v5
        with:
          path: |
            ~/.npm
            ~/.cache/pip
          key: packages-${{ hashFiles('tests/**/package-lock.json', 'tests/engines/requirements.txt') }}
      - run: .ci/run

  portable:
    strategy:
      fail-fast: false
      matrix:
        include:
          - system: macos-26
            chromium: /Applications/Google Chrome.app/Contents/MacOS/Google Chrome
          - system: windows-2025
            chromium: C:\Program Files\Google\Chrome\Application\chrome.exe
    runs-on: ${{ matrix.system }}
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v6
      - uses: dtolnay/rust-toolchain@1.95
      - uses: Swatinem/rust-cache@v2
      - uses: actions/setup-node@v6
        with:
          node-version: 24
          cache: npm
          cache-dependency-path: |
            tests/package-lock.json
            tests/clients/package-lock.json
      - run: tests/run portable
        env:
          CHROMIUM: ${{ matrix.chromium }}

  # No cache is used here, so that nothing from another run can get into a release.
  package:
    if: github.ref_type == 'tag'
    needs: [linux, portable]
    strategy:
      matrix:
        system: [ubuntu-24.04, ubuntu-24.04-arm, macos-26, macos-26-intel, windows-2025]
    runs-on: ${{ matrix.system }}
    # A Linux binary needs at least the libc that it was built with.
    container: ${{ startsWith(matrix.system, 'ubuntu') && 'buildpack-deps:jammy' || '' }}
    steps:
      - uses: actions/checkout@v6
      - if: runner.os == 'Linux'
        run: |
          git config --global --add safe.directory "$PWD"
          apt-get update -qq
          apt-get install -y -qq jq python3-pip
      - if: runner.os != 'Linux'
        uses: actions/setup-python@v6
        with:
          python-version: "3.13"
      - uses: actions/setup-node@v6
        with:
          node-version: 24
          package-manager-cache: false
      - uses: dtolnay/rust-toolchain@1.95
      - env:
          KEY: ${{ vars.MINISIGN_PUBLIC_KEY }}
          MAINTAINER: ${{ vars.MAINTAINER }}
        run: |
          site=$GITHUB_SERVER_URL/$GITHUB_REPOSITORY
          binary=$(.ci/release/build "${GITHUB_REF_NAME#v}" "$site/tree/$GITHUB_SHA" \
            "$site/releases/latest/download/release.json" "${KEY:?Set the variable MINISIGN_PUBLIC_KEY.}")
          tests/smoke "$binary"
          packages=$(.ci/release/package "$binary" "$MAINTAINER")
          .ci/release/registries "$(head -n 1 <<<"$packages")"
      - uses: actions/upload-artifact@v6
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
      - uses: actions/checkout@v6
      - uses: actions/download-artifact@v7
        with:
          path: dist
          merge-multiple: true
      - env:
          GH_TOKEN: ${{ github.token }}
        run: |
          .ci/release/installers dist "${GITHUB_REF_NAME#v}" \
            "$GITHUB_SERVER_URL/$GITHUB_REPOSITORY/releases/download/$GITHUB_REF_NAME"
          gh release create "$GITHUB_REF_NAME" --draft --verify-tag --generate-notes dist/*
