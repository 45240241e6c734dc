# Copy this to .github/workflows/. It needs a self-hosted runner with a GPU and backcheck on its PATH.
name: backcheck nightly

on:
  schedule:
    - cron: "17 2 * * *"
  workflow_dispatch:

permissions:
  contents: read

concurrency:
  group: backcheck-nightly

jobs:
  nightly:
    # Add the label of one runner: times compare only on one kind of card.
    runs-on: [self-hosted, linux]
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v4

      # Build your kernels here, and add --suite or --plugin below.
      - name: Verify, audit, time and compare
        # The history stays on the runner, outside the checkout, which each run cleans.
        run: >
          backcheck nightly --require-gpu --history "$HOME/backcheck-history"
          --out report.html --out summary.md --junit junit.xml --json record.json

      - name: Show the summary
        if: ${{ !cancelled() && hashFiles('summary.md') != '' }}
        run: cat summary.md >> "$GITHUB_STEP_SUMMARY"

      - uses: actions/upload-artifact@v4
        if: ${{ !cancelled() }}
        with:
          name: backcheck-report
          path: |
            report.html
            junit.xml
            record.json
