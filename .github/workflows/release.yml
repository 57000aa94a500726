name: Release
on:
  push:
    tags: ["v*"]
permissions:
  contents: read

jobs:
  release:
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0
          persist-credentials: false
      - uses: actions/setup-go@v5
        with:
          go-version: stable
          cache: false # a release is built from its sources alone
      - name: Build a draft release
        uses: goreleaser/goreleaser-action@v6
        with:
          version: "~> v2"
          args: release --clean
        env:
          GITHUB_TOKEN: ${{ github.token }}
      - name: Install the package
        run: |
          sudo apt-get update
          sudo apt-get install -y ./dist/drover_*_linux_amd64.deb
          sudo sysctl -w kernel.apparmor_restrict_unprivileged_userns=0
      - name: Test what was installed
        run: go test ./e2e
        env:
          DROVER_TEST_BIN: /usr/bin/drover
      - name: Publish the draft
        run: gh release edit "$GITHUB_REF_NAME" --draft=false
        env:
          GH_TOKEN: ${{ github.token }}
