name: trainbudget
description: Shows what a change does to a training plan's cost, and fails it if that breaks a limit.
branding:
  icon: dollar-sign
  color: green

inputs:
  file:
    description: The scenario file, from the top of the workspace.
    required: true
  policy:
    description: A YAML file of limits. It is read from the old commit, so a change cannot loosen it.
    default: ""
  against:
    description: The old commit. By default, what a pull request or merge group is merged into, or the commit before a push. A new branch is compared with the default branch.
    default: ""
  arguments:
    description: More options for `trainbudget diff`, such as `--strict --max total_cost=250000`.
    default: ""
  comment:
    description: Whether to keep a comment on the pull request up to date, true or false.
    default: "true"
  token:
    description: The token for the comment. A read-only one still gates.
    default: ${{ github.token }}

outputs:
  exit-code:
    description: The exit code of `trainbudget diff`.
    value: ${{ steps.diff.outputs.exit-code }}

runs:
  using: composite
  steps:
    - id: python
      uses: actions/setup-python@v6
      with:
        python-version: "3.12"
        update-environment: false

    # Values reach the steps only as variables. -I keeps the workspace's files out of Python's imports.
    # On a self-hosted runner, this Python finds its shared library only through LD_LIBRARY_PATH.
    - id: install
      name: Install trainbudget
      shell: bash
      env:
        PYTHON: ${{ steps.python.outputs.python-path }}
      run: |
        if [ "$RUNNER_OS" = Linux ]; then
          read -r real < <(readlink -f "$PYTHON")
          export LD_LIBRARY_PATH="${real%/bin/*}/lib${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}"
        fi
        "$PYTHON" -I -m venv "$RUNNER_TEMP/trainbudget"
        python="$RUNNER_TEMP/trainbudget/bin/python"
        [ "$RUNNER_OS" != Windows ] || python="$RUNNER_TEMP/trainbudget/Scripts/python"
        "$python" -I -m pip install --quiet --disable-pip-version-check "$GITHUB_ACTION_PATH"
        echo "python=$python" >> "$GITHUB_OUTPUT"

    - id: diff
      name: Compare the plan
      shell: bash
      env:
        PYTHON: ${{ steps.install.outputs.python }}
        INPUT_FILE: ${{ inputs.file }}
        INPUT_POLICY: ${{ inputs.policy }}
        INPUT_AGAINST: ${{ inputs.against }}
        INPUT_ARGUMENTS: ${{ inputs.arguments }}
        INPUT_COMMENT: ${{ inputs.comment }}
        INPUT_TOKEN: ${{ inputs.token }}
      run: |
        if [ "$RUNNER_OS" = Linux ]; then
          read -r real < <(readlink -f "$PYTHON")
          export LD_LIBRARY_PATH="${real%/bin/*}/lib${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}"
        fi
        "$PYTHON" -I "$GITHUB_ACTION_PATH/action/gate.py"
