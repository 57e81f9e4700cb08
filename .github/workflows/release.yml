name: Release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

jobs:
  version:
    runs-on: ubuntu-24.04
    timeout-minutes: 5
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - run: scripts/check-tag "$GITHUB_REF_NAME"

  ci:
    needs: version
    uses: ./.github/workflows/ci.yml

  publish:
    needs: ci
    runs-on: ubuntu-24.04
    timeout-minutes: 45
    permissions:
      contents: write
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-go@v6
        with:
          go-version: "1.26"
          check-latest: true
          # What is published is built from source alone.
          cache: false
      - uses: mamba-org/setup-micromamba@v2
      - run: make dist packages
      - run: gh release create "$GITHUB_REF_NAME" dist/* --verify-tag --generate-notes --notes "Built with $(go env GOVERSION)."
        env:
          GH_TOKEN: ${{ github.token }}
