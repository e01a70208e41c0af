name: ci

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  test:
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    strategy:
      fail-fast: false
      matrix:
        python: ["3.11", "3.13"]
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: actions/setup-python@v5
        with:
          python-version: ${{ matrix.python }}
      - name: Install the coding suite's sandbox
        # Ubuntu's AppArmor denies bubblewrap its user namespace. The runner ends with the job.
        run: |
          sudo apt-get update
          sudo apt-get install -y bubblewrap strace
          sudo sysctl -w kernel.apparmor_restrict_unprivileged_userns=0
      - run: make lint
      # The data sets are not in the repository. With CI set, their tests would fail and not skip.
      - run: env -u CI make test

  release:
    runs-on: ubuntu-24.04
    timeout-minutes: 45
    strategy:
      fail-fast: false
      matrix:
        python: ["3.11", "3.13"]
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
          # The check installs from this clone's git URL.
          fetch-depth: 0
      - uses: actions/setup-python@v5
        with:
          python-version: ${{ matrix.python }}
      - name: Install the coding suite's sandbox
        # Ubuntu's AppArmor denies bubblewrap its user namespace. The runner ends with the job.
        run: |
          sudo apt-get update
          sudo apt-get install -y bubblewrap strace
          sudo sysctl -w kernel.apparmor_restrict_unprivileged_userns=0
      - run: make release check-release
      - uses: actions/upload-artifact@v4
        with:
          name: dist-${{ matrix.python }}
          path: dist
