name: Set up fleet
description: Build fleet from your clone of its source, once for each commit, and decrypt the kubeconfig.
inputs:
  kubeconfig:
    description: >-
      The path of an encrypted kubeconfig in the repository, for a job that contacts clusters.
      A GitHub secret holds 48 KB, which a few clusters' certificates fill.
  passphrase:
    description: The passphrase that the kubeconfig is encrypted with.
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
      run: echo "$HOME/fleet/bin" >> "$GITHUB_PATH"
    - id: kubeconfig
      if: inputs.kubeconfig != ''
      shell: bash
      env:
        ENCRYPTED: ${{ inputs.kubeconfig }}
        PASSPHRASE: ${{ inputs.passphrase }}
      run: |
        umask 077
        openssl enc -d -aes-256-cbc -pbkdf2 -a -pass env:PASSPHRASE -in "$ENCRYPTED" -out "$RUNNER_TEMP/kubeconfig"
        echo "KUBECONFIG=$RUNNER_TEMP/kubeconfig" >> "$GITHUB_ENV"
