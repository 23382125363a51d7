name: assay
description: Checks a repository's tensor kernels, or fails if they have become slower.

inputs:
  command:
    description: check, gate, fuzz or bench
    default: check
  arguments:
    description: Kernel names and flags, quoted as for a shell. Nothing in them is expanded.
    default: ""
  base:
    description: The commit that the gate compares with. Empty leaves the baseline to assay.toml.
    default: ${{ github.event.pull_request.base.sha || github.event.before }}
  working-directory:
    description: The folder to run in
    default: .
  python:
    description: The interpreter that has your kernels' packages. pip installs assay there.
    default: python
  package:
    description: A wheel or a requirement for pip. By default a wheel is built from this action.
    default: ""
  artifact:
    description: The name under which the reports are uploaded. By default assay-COMMAND.
    default: ""

outputs:
  reports:
    description: The folder with report.json, report.html, report.md and junit.xml
    value: ${{ steps.prepare.outputs.reports }}

# Inputs reach the steps only as environment variables, so none can be taken for shell code.
# Caches are saved by steps of their own, because actions/cache saves nothing in a job that fails.
runs:
  using: composite
  steps:
    - id: prepare
      run: '"$PYTHON" "$GITHUB_ACTION_PATH/.github/action_steps.py" prepare'
      shell: bash
      env:
        PYTHON: ${{ inputs.python }}
        COMMAND: ${{ inputs.command }}
        ARGUMENTS: ${{ inputs.arguments }}

    - id: restore-wheel
      if: inputs.package == ''
      uses: actions/cache/restore@v4
      with:
        path: ${{ steps.prepare.outputs.wheels }}
        key: ${{ steps.prepare.outputs.wheel-key }}
    - id: install
      run: '"$PYTHON" "$GITHUB_ACTION_PATH/.github/action_steps.py" install'
      shell: bash
      env:
        PYTHON: ${{ inputs.python }}
        PACKAGE: ${{ inputs.package }}
        WHEELS: ${{ steps.prepare.outputs.wheels }}
    - if: inputs.package == '' && steps.restore-wheel.outputs.cache-hit != 'true'
      uses: actions/cache/save@v4
      with:
        path: ${{ steps.prepare.outputs.wheels }}
        key: ${{ steps.prepare.outputs.wheel-key }}

    - id: restore-cache
      uses: actions/cache/restore@v4
      with:
        path: ${{ steps.prepare.outputs.cache }}
        key: ${{ steps.install.outputs.cache-key }}
    - id: fetch
      run: '"$PYTHON" -m assay fetch'
      shell: bash
      env:
        PYTHON: ${{ inputs.python }}

    - id: run
      run: exec "$PYTHON" "$GITHUB_ACTION_PATH/.github/action_steps.py" run
      shell: bash
      env:
        PYTHON: ${{ inputs.python }}
        COMMAND: ${{ inputs.command }}
        ARGUMENTS: ${{ inputs.arguments }}
        BASE: ${{ inputs.base }}
        FOLDER: ${{ inputs.working-directory }}
        REPORTS: ${{ steps.prepare.outputs.reports }}

    - id: summarise
      if: always() && steps.fetch.outcome == 'success'
      run: '"$PYTHON" "$GITHUB_ACTION_PATH/.github/action_steps.py" summarise'
      shell: bash
      env:
        PYTHON: ${{ inputs.python }}
        REPORTS: ${{ steps.prepare.outputs.reports }}
    - if: always() && steps.fetch.outcome == 'success'
      uses: actions/upload-artifact@v4
      with:
        name: ${{ inputs.artifact || format('assay-{0}', inputs.command) }}
        path: ${{ steps.prepare.outputs.reports }}
        if-no-files-found: ignore
        overwrite: true
    - if: always() && steps.fetch.outcome == 'success' && steps.restore-cache.outputs.cache-hit != 'true'
      uses: actions/cache/save@v4
      with:
        path: ${{ steps.prepare.outputs.cache }}
        key: ${{ steps.install.outputs.cache-key }}
