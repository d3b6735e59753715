name: Test

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  linux:
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version-file: .python-version
      - name: Linters, the manual, and the tests on both Qt bindings
        run: scripts/test
      - uses: actions/upload-artifact@v4
        with:
          name: manual
          path: site

  desktop:
    strategy:
      fail-fast: false
      matrix:
        # The Qt binding and the versions that each system's installer installs.
        include:
          - { system: windows, binding: pyqt5 }
          - { system: macos, binding: pyqt6 }
    runs-on: ${{ matrix.system }}-latest
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version-file: .python-version
      - name: OpenGL for a computer without a graphics card
        uses: pyvista/setup-headless-display-action@v4
      - run: pip install --constraint locks/${{ matrix.system }}.txt --editable ".[${{ matrix.binding }},cluster,test]"
      - run: pytest
        env:
          SKINSEG_DEVICE: cpu
