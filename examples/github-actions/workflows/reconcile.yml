# Repairs drift and rolls out what was merged, on four runners, and makes one report of theirs.
name: reconcile
on:
  schedule:
    - cron: "7,37 * * * *"
  push:
    branches: [main]
  workflow_dispatch:

permissions:
  contents: read

concurrency:
  group: reconcile

jobs:
  shard:
    runs-on: ubuntu-latest
    timeout-minutes: 60
    # Limit this environment to the main branch, so that no pull request gets its secrets.
    environment: fleet
    strategy:
      fail-fast: false
      matrix:
        shard: [1, 2, 3, 4]
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: ./.github/actions/fleet
        with:
          kubeconfig: kube/writing.enc
          passphrase: ${{ secrets.WRITING_KUBECONFIG_PASSPHRASE }}
      - run: fleet reconcile --shard "$SHARD/$SHARDS" --report "shard-$SHARD.json"
        env:
          SHARD: ${{ matrix.shard }}
          SHARDS: ${{ strategy.job-total }}
          FLEET_STATE_BACKEND: s3://example-fleet-state?region=eu-west-1
          AWS_ACCESS_KEY_ID: ${{ secrets.STATE_WRITER_KEY_ID }}
          AWS_SECRET_ACCESS_KEY: ${{ secrets.STATE_WRITER_KEY }}
          PULUMI_CONFIG_PASSPHRASE: ${{ secrets.STATE_PASSPHRASE }}
      - if: ${{ !cancelled() }}
        uses: actions/upload-artifact@v4
        with:
          name: shard-${{ matrix.shard }}
          path: shard-*.json

  merge:
    needs: shard
    if: ${{ !cancelled() }}
    runs-on: ubuntu-latest
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: ./.github/actions/fleet
      - uses: actions/download-artifact@v4
        with:
          pattern: shard-*
          merge-multiple: true
      - name: Merge, and fail if a shard is missing or failed
        run: fleet report shard-*.json --report fleet.html -o markdown >> "$GITHUB_STEP_SUMMARY"
      - if: ${{ !cancelled() }}
        uses: actions/upload-artifact@v4
        with:
          name: report
          path: fleet.html
