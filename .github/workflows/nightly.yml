name: Nightly

on:
  schedule:
    - cron: "17 2 * * *"
  workflow_dispatch:

permissions:
  contents: read

# Two runs at once would each add their night to the same history, and one would be lost.
concurrency: nightly

jobs:
  fuzz:
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    strategy:
      fail-fast: false
      matrix:
        shard: [1, 2, 3, 4]
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: ./.github/actions/set-up
      - run: scripts/nightly fuzz nightly "$GITHUB_RUN_ID" "$SHARD"
        env:
          SHARD: ${{ matrix.shard }}/${{ strategy.job-total }}
      - if: ${{ !cancelled() }}
        uses: actions/upload-artifact@v4
        with:
          name: runs-fuzz-${{ matrix.shard }}
          path: nightly/runs
          overwrite: true

  bench:
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: ./.github/actions/set-up
      - run: scripts/nightly bench nightly "$GITHUB_RUN_ID"
      - if: ${{ !cancelled() }}
        uses: actions/upload-artifact@v4
        with:
          name: runs-bench
          path: nightly/runs
          overwrite: true

  report:
    needs: [fuzz, bench]
    if: ${{ !cancelled() }}
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    env:
      HISTORY_KEY: history-${{ github.run_id }}-${{ github.run_attempt }}
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: ./.github/actions/set-up
      - uses: actions/cache/restore@v4
        with:
          path: nightly/history
          key: ${{ env.HISTORY_KEY }}
          restore-keys: history-
      - uses: actions/download-artifact@v4
        with:
          pattern: runs-*
          merge-multiple: true
          path: nightly/runs
      - run: scripts/nightly report nightly "$GITHUB_RUN_ID"
      - if: ${{ !cancelled() && hashFiles('nightly/report/report.md') != '' }}
        run: cat nightly/report/report.md >>"$GITHUB_STEP_SUMMARY"
      - if: ${{ !cancelled() }}
        uses: actions/cache/save@v4
        with:
          path: nightly/history
          key: ${{ env.HISTORY_KEY }}
      - if: ${{ !cancelled() }}
        uses: actions/upload-artifact@v4
        with:
          name: nightly-report
          path: nightly/report
          overwrite: true
