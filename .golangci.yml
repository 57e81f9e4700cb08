version: "2"

run:
  build-tags: [e2e]

linters:
  default: none
  enable: [errcheck, errorlint, gosec, govet, ineffassign, revive, staticcheck, unused]
  exclusions:
    presets: [std-error-handling]
    rules:
      # Only what ships is held to gosec.
      - path: (_test\.go$|^internal/sim/|^test/|^scripts/)
        linters: [gosec]

formatters:
  enable: [gofmt]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
