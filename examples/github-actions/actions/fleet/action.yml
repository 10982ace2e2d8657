name: Set up fleet
description: Build fleet from your clone of its source, once for each commit, and write the kubeconfig.
inputs:
  kubeconfig:
    description: The kubeconfig's text, for a job that contacts clusters.
  repository:
    description: Your clone of fleet's source.
    default: example/fleet
  commit:
    description: The commit to build, in full.
    default: "0000000000000000000000000000000000000000"
  token:
    description: A token that can read that repository.
    default: ${{ github.token }}
runs:
  using: composite
  steps:
    - id: cache
      uses: actions/cache@v4
      with:
        path: ~/fleet/bin
        key: fleet-${{ runner.os }}-${{ runner.arch }}-${{ inputs.commit }}
    - if: steps.cache.outputs.cache-hit != 'true'
      uses: actions/checkout@v4
      with:
        repository: ${{ inputs.repository }}
        ref: ${{ inputs.commit }}
        token: ${{ inputs.token }}
        path: .fleet-source
        persist-credentials: false
    - if: steps.cache.outputs.cache-hit != 'true'
      uses: actions/setup-go@v5
      with:
        go-version-file: .fleet-source/go.mod
        cache: false
    - if: steps.cache.outputs.cache-hit != 'true'
      shell: bash
      run: make -C .fleet-source install PREFIX="$HOME/fleet"
    - shell: bash
      env:
        TEXT: ${{ inputs.kubeconfig }}
      run: |
        (umask 077 && printf '%s\n' "$TEXT" > "$RUNNER_TEMP/kubeconfig")
        echo "KUBECONFIG=$RUNNER_TEMP/kubeconfig" >> "$GITHUB_ENV"
        echo "$HOME/fleet/bin" >> "$GITHUB_PATH"
