name: Set up assay
description: Installs micromamba, and restores the environments and the compiler cache.
runs:
  using: composite
  steps:
    # The scripts create their own environments, so this installs only the program.
    - uses: mamba-org/setup-micromamba@v3
      with:
        init-shell: none
        micromamba-binary-path: ${{ runner.temp }}/micromamba-bin/micromamba
    - run: |
        echo "$RUNNER_TEMP/micromamba-bin" >>"$GITHUB_PATH"
        echo "CCACHE_DIR=$HOME/.cache/ccache" >>"$GITHUB_ENV"
      shell: bash
    - uses: actions/cache@v4
      with:
        path: ~/.cache/assay/environment-*
        key: environments-${{ github.workflow }}-${{ hashFiles('environment*.yml') }}
    # A pull request only reads the compiler cache. Saving one for each would evict the nightly history.
    - if: github.event_name == 'pull_request'
      uses: actions/cache/restore@v4
      with:
        path: ~/.cache/ccache
        key: ccache-${{ github.workflow }}-${{ github.sha }}
        restore-keys: ccache-
    - if: github.event_name != 'pull_request'
      uses: actions/cache@v4
      with:
        path: ~/.cache/ccache
        key: ccache-${{ github.workflow }}-${{ github.sha }}
        restore-keys: |
          ccache-${{ github.workflow }}-
          ccache-
