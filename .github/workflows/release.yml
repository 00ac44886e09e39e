# Builds the command and a wheel for each system when a version is tagged, and attaches them to a draft release.
# This workflow has been linted, but has never run.
name: release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

jobs:
  build:
    strategy:
      fail-fast: false
      matrix:
        include:
          - { runner: ubuntu-22.04, system: linux-x86_64 }
          - { runner: ubuntu-22.04-arm, system: linux-aarch64 }
          - { runner: macos-14, system: macos-aarch64 }
          - { runner: windows-2022, system: windows-x86_64, extension: .exe }
    runs-on: ${{ matrix.runner }}
    defaults:
      run:
        shell: bash
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.10"
      - name: Build and try the command
        env:
          EXTENSION: ${{ matrix.extension }}
          SYSTEM: ${{ matrix.system }}
        run: |
          cargo build --locked --release -p dkp-cli
          "target/release/dkp$EXTENSION" demo
          mkdir dist
          tar -czf "dist/dkp-$GITHUB_REF_NAME-$SYSTEM.tar.gz" LICENSE-APACHE LICENSE-MIT -C target/release "dkp$EXTENSION"
      - name: Build and try the wheel
        run: |
          pip install "maturin>=1.9.4,<2"
          maturin build --release --out dist
          pip install dist/*.whl
          python -c "import dkp; dkp.Regressor().fit([[0], [1], [2], [3]], [0, 1, 4, 9])"
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.system }}
          path: dist

  draft:
    needs: build
    runs-on: ubuntu-22.04
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v4
        with:
          path: dist
          merge-multiple: true
      - run: gh release create "$GITHUB_REF_NAME" dist/* --draft --repo "$GITHUB_REPOSITORY"
        env:
          GH_TOKEN: ${{ github.token }}
