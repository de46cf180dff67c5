#!/usr/bin/env bash
# Check that the pins install from wheels alone on each platform that docs/operations.md names.
set -euo pipefail
cd "$(dirname "$0")"

while read -r platform macos versions; do
  for python in $versions; do
    echo "$platform, Python $python"
    MACOSX_DEPLOYMENT_TARGET=$macos uv pip compile --quiet --only-binary :all: \
      --python-platform "$platform" --python-version "$python" runtime.txt >/dev/null
  done
done <<'PLATFORMS'
x86_64-manylinux_2_28  -    3.11 3.12 3.13
aarch64-manylinux_2_28 -    3.11 3.12 3.13
aarch64-apple-darwin   14.0 3.11 3.12
aarch64-apple-darwin   15.0 3.13
x86_64-apple-darwin    14.0 3.11 3.12 3.13
PLATFORMS
