version: 2
project_name: drover

env:
  - CGO_ENABLED=0

before:
  hooks:
    - packaging/completions

builds:
  - &build
    id: drover
    main: ./cmd/drover
    goos: [linux, darwin]
    goarch: [amd64, arm64]
    flags: [-trimpath]
    ldflags: ["-s -w -X main.version=v{{ .Version }}"]
    mod_timestamp: "{{ .CommitTimestamp }}"
  - <<: *build
    id: drover-temporal
    main: ./cmd/drover-temporal
    binary: drover-temporal

archives:
  - wrap_in_directory: true
    files:
      - README.md
      - CHANGELOG.md
      - app.yml
      - completions
      - docs
      - packaging/drover.plist
      - packaging/drover.service
      - schema/*.json
      - skills
      - workflows/*.yml

nfpms:
  - formats: [deb]
    maintainer: The Drover project
    section: devel
    priority: optional
    description: |-
      drives labelled GitHub issues to merged pull requests
      Drover is a self-hosted GitHub App. It has coding agents triage, implement
      and review an issue in a sandbox, and merges the result behind gates.
    dependencies: [bubblewrap, ca-certificates, git]
    contents:
      - { src: completions/drover.bash, dst: /usr/share/bash-completion/completions/drover }
      - { src: completions/drover.fish, dst: /usr/share/fish/vendor_completions.d/drover.fish }
      - { src: completions/drover.zsh, dst: /usr/share/zsh/vendor-completions/_drover }
      - { src: packaging/drover.service, dst: /usr/lib/systemd/user/drover.service }
      - { src: skills/drover/SKILL.md, dst: /usr/share/drover/skills/drover/SKILL.md }
      - { src: docs, dst: /usr/share/doc/drover/docs, type: tree }
      - { src: README.md, dst: /usr/share/doc/drover/README.md }
      - { src: app.yml, dst: /usr/share/doc/drover/app.yml }
      - { src: schema/*.json, dst: /usr/share/doc/drover/schema/ }
      - { src: workflows/*.yml, dst: /usr/share/doc/drover/workflows/ }

checksum:
  name_template: checksums.txt

# The release workflow publishes the draft once its package has passed the tests.
release:
  draft: true
  replace_existing_draft: true
  prerelease: auto
