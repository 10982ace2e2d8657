# Shows on each pull request what it would change.
name: preview
on: pull_request

permissions:
  contents: read
  pull-requests: write

concurrency:
  group: preview-${{ github.ref }}
  cancel-in-progress: true

jobs:
  preview:
    # A fork gets no secrets. Keep it so: fleet.yaml can run commands.
    if: github.event.pull_request.head.repo.full_name == github.repository
    runs-on: ubuntu-latest
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: ./.github/actions/fleet
        with:
          kubeconfig: kube/read-only.enc
          passphrase: ${{ secrets.READ_ONLY_KUBECONFIG_PASSPHRASE }}
      - run: fleet preview --report preview.md
        env:
          FLEET_STATE_BACKEND: s3://example-fleet-state?region=eu-west-1
          AWS_ACCESS_KEY_ID: ${{ secrets.STATE_READER_KEY_ID }}
          AWS_SECRET_ACCESS_KEY: ${{ secrets.STATE_READER_KEY }}
      - name: Post the report, also of a preview that failed
        if: ${{ !cancelled() && hashFiles('preview.md') != '' }}
        env:
          GH_TOKEN: ${{ github.token }}
          NUMBER: ${{ github.event.pull_request.number }}
        run: |
          cat preview.md >> "$GITHUB_STEP_SUMMARY"
          gh pr comment "$NUMBER" --body-file preview.md --edit-last --create-if-none
