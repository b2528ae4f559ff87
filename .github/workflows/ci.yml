name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  test:
    runs-on: ubuntu-latest
    timeout-minutes: 45
    # The formatter's output depends on its version, so the distribution is fixed.
    container:
      image: debian:12
      options: --init
    steps:
      - name: Install what the checkout needs
        run: apt-get update && apt-get install --yes --no-install-recommends ca-certificates git
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0  # the upgrade suite builds the released commit
      - uses: mamba-org/setup-micromamba@v2
        with:
          micromamba-binary-path: /usr/local/bin/micromamba
          init-shell: none
      - name: Test
        run: |
          git config --global --add safe.directory '*'
          .ci/run
