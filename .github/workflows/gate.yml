name: Gate

on: pull_request

permissions:
  contents: read

concurrency:
  group: gate-${{ github.ref }}
  cancel-in-progress: true

jobs:
  gate:
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0 # The baseline is built from an earlier commit.
          persist-credentials: false
      - uses: ./.github/actions/set-up
      - run: scripts/gate "origin/$GITHUB_BASE_REF"
      - if: ${{ !cancelled() && hashFiles('assay-out/report.md') != '' }}
        run: cat assay-out/report.md >>"$GITHUB_STEP_SUMMARY"
      - if: ${{ !cancelled() }}
        uses: actions/upload-artifact@v4
        with:
          name: gate-report
          path: assay-out
          overwrite: true
