name: Apple Silicon

on:
  push:
  workflow_dispatch:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

jobs:
  test-and-report:
    runs-on: macos-15 # arm64, and a virtual machine: its timings are not a laptop's
    timeout-minutes: 115
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"
      # On its own, so that a failed install cannot turn the model's tests into skips.
      - run: make llama
      # With Metal, and before the tests, which then run the patched server too.
      - run: .venv/bin/workbench serve --prepare
        timeout-minutes: 25
      - run: make test
        timeout-minutes: 50
      - run: make report
        if: ${{ !cancelled() }}
      - uses: actions/upload-artifact@v4
        if: ${{ !cancelled() }}
        with:
          name: report
          path: report/
          if-no-files-found: error
