name: Wait for approval
description: Asks people in openwop-inbox, and fails the step unless they approve.
inputs:
  url:
    description: The server's address.
    required: true
  key:
    description: A service's API key.
    required: true
  title:
    description: What is asked, in one line.
    required: true
  description:
    description: More about it. A link to this run is added.
  groups:
    description: Groups whose members may decide, one on each line.
  roles:
    description: Roles whose holders may decide, one on each line.
  users:
    description: People who may decide, one email on each line.
  workflow:
    description: A stored workflow or policy, which says who decides.
  approvals:
    description: How many people must approve.
  inputs:
    description: Inputs of the workflow, one NAME=VALUE on each line.
  data:
    description: The path of a JSON object to approve.
  files:
    description: Files to approve, one path on each line.
  requested-by:
    description: The email or alias of a person who cannot approve this. Leave it empty to name nobody.
    default: github:${{ github.actor }}
  decide-within:
    description: The request times out after this. Keep it below the job's own limit. A workflow has its own.
    default: 5h
  valid-for:
    description: How long the approval can be used, such as 2h.
  redeem:
    description: Use the approval up here. Say false if the target redeems the receipt.
    default: "true"
outputs:
  result:
    description: approved, rejected, timed_out and so on.
    value: ${{ steps.ask.outputs.result }}
  url:
    description: The request's page.
    value: ${{ steps.ask.outputs.url }}
  receipt:
    description: For `openwop-gate verify`. Empty unless it was approved.
    value: ${{ steps.ask.outputs.receipt }}
runs:
  using: composite
  steps:
    - name: Install openwop-gate
      shell: bash
      run: |
        python3 -m venv "$RUNNER_TEMP/openwop-gate"
        "$RUNNER_TEMP/openwop-gate/bin/pip" install --quiet --disable-pip-version-check "$GITHUB_ACTION_PATH/.."
    - name: Ask and wait
      id: ask
      shell: bash
      # Inputs reach the script through the environment alone, so a commit message in a title stays text.
      env:
        INBOX_URL: ${{ inputs.url }}
        INBOX_KEY: ${{ inputs.key }}
        GATE_INPUTS: ${{ toJSON(inputs) }}
      # With exec, the signal of a cancelled job reaches the command, which then withdraws the request.
      run: exec "$RUNNER_TEMP/openwop-gate/bin/python" "$GITHUB_ACTION_PATH/ask.py"
