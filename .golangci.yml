version: "2"

run:
  build-tags: [e2e]

linters:
  default: none
  enable: [depguard, errcheck, errorlint, forbidigo, gosec, govet, ineffassign, revive, staticcheck, unused]
  settings:
    # The core only decides. What it needs from AWS and from the clock is passed in.
    depguard:
      rules:
        core:
          files: ["**/internal/core/**", "!$test"]
          list-mode: strict
          allow: [$gostd, github.com/policylatch/policylatch/internal/core]
          deny:
            - {pkg: net, desc: the core makes no network calls}
            - {pkg: crypto/tls, desc: the core makes no network calls}
            - {pkg: os, desc: the core does no input or output}
        # The root command imports the subcommands, and they import what they share.
        # A folder that is not on this list is a subcommand, which only the root may import.
        commands:
          files: ["**/internal/cli/*/**", "!$test"]
          list-mode: lax
          allow:
            - github.com/policylatch/policylatch/internal/cli/change
            - github.com/policylatch/policylatch/internal/cli/command
            - github.com/policylatch/policylatch/internal/cli/holdings
            - github.com/policylatch/policylatch/internal/cli/installs
            - github.com/policylatch/policylatch/internal/cli/inventory
            - github.com/policylatch/policylatch/internal/cli/offline
            - github.com/policylatch/policylatch/internal/cli/orgaccess
            - github.com/policylatch/policylatch/internal/cli/scan
            - github.com/policylatch/policylatch/internal/cli/session
            - github.com/policylatch/policylatch/internal/cli/terminal
            - github.com/policylatch/policylatch/internal/cli/diff/ # The parts of diff.
          deny:
            - {pkg: github.com/policylatch/policylatch/internal/cli, desc: no subcommand imports another; move what they share below them}
        below-the-command:
          files: ["**/internal/**", "**/handler/**", "**/cmd/bootstrap/**", "!**/internal/cli/**", "!$test"]
          list-mode: lax
          deny:
            - {pkg: github.com/policylatch/policylatch/internal/cli, desc: the function holds none of the command's code}
    forbidigo:
      analyze-types: true
      forbid:
        - pattern: ^time\.(Now|Since|Until|Sleep|After|AfterFunc|Tick|NewTimer|NewTicker)$
          msg: the core has no clock; take the time as an argument
  exclusions:
    presets: [std-error-handling]
    rules:
      - path-except: ^internal/core/
        linters: [forbidigo]
      # Only what ships is held to gosec.
      - path: (_test\.go$|^internal/sim/|^test/|^scripts/)
        linters: [gosec]

formatters:
  enable: [gofmt]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
