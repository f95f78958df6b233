# A new JAX can break the package between two commits, so this runs even when nothing is pushed.
name: Newest JAX
on:
  schedule:
    - cron: "17 4 * * 1"
  workflow_dispatch:

permissions:
  contents: read

jobs:
  test:
    runs-on: ubuntu-latest
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.x"
          check-latest: true
      - run: make .venv/.installed-test
      # Another dependency's limits may have held JAX back.
      - run: .venv/bin/python -m pip install --upgrade jax jaxlib
      - run: .venv/bin/python -m pip list
      - run: make test
      - run: make modes
      - run: make manual
