name: Tests

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

concurrency:
  group: tests-${{ github.ref }}
  cancel-in-progress: true

jobs:
  tests:
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-24.04, macos-15]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"
      - uses: actions/setup-node@v5
        with:
          node-version: 22
      - uses: actions/setup-go@v6
        with:
          go-version: stable
          cache: false

      - name: Install bubblewrap
        if: runner.os == 'Linux'
        run: |
          sudo apt-get update -qq
          sudo apt-get install -qq bubblewrap ripgrep socat tmux git-lfs
          sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0
      - name: Install GNU timeout and tmux
        if: runner.os == 'macOS'
        run: brew install coreutils tmux
      - name: Install the agents and srt
        run: |
          cp -R .ci/agents "$RUNNER_TEMP"
          cd "$RUNNER_TEMP/agents"
          npm install --no-audit --no-fund
          echo "$PWD/node_modules/.bin" >> "$GITHUB_PATH"

      # With CI set, a test that skips fails. Those that need bubblewrap must skip on a Mac, and
      # neither machine has every part that .ci/install gives.
      - name: Test
        run: env -u CI scripts/test --all -q
