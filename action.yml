name: Set up cranepipe
description: Installs a release of cranepipe, and makes it the Vulkan driver of the job's later steps.
inputs:
  version:
    description: The release, such as 0.1.0.
    required: true
  sha256:
    description: The checksum of this platform's archive. Without it, the release's own list is trusted.
    default: ""
runs:
  using: composite
  steps:
    - shell: bash
      env:
        VERSION: ${{ inputs.version }}
        SHA256: ${{ inputs.sha256 }}
        REPOSITORY: ${{ github.action_repository || github.repository }}
      run: |
        source=$GITHUB_SERVER_URL/$REPOSITORY/releases/download/v${VERSION#v}
        if [[ $RUNNER_OS == Linux ]]; then
          "$GITHUB_ACTION_PATH/scripts/install-packages" libvulkan1
        fi
        variables=$("$GITHUB_ACTION_PATH/scripts/install-release" "$VERSION" "$source" "$RUNNER_TEMP/cranepipe" "$SHA256")
        echo "$variables" >>"$GITHUB_ENV"
        sed -n 's/^CRANEPIPE_HOME=//p' <<<"$variables" >>"$GITHUB_PATH"
