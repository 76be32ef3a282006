version: "2"

run:
  timeout: 30m

linters:
  default: standard # errcheck, govet, ineffassign, staticcheck, unused
  enable:
    - bodyclose
    - copyloopvar
    - depguard
    - durationcheck
    - errorlint
    - funlen
    - gocognit
    - gocritic
    - intrange
    - misspell
    - nilerr
    - nolintlint
    - revive
    - unconvert
    - usestdlibvars
    - usetesting
  settings:
    depguard:
      rules:
        one-test-dialect:
          deny:
            - {pkg: github.com/stretchr/testify, desc: use table tests and go-cmp}
            - {pkg: github.com/onsi, desc: use table tests and go-cmp}
        queries-import-nothing-above:
          files: ["${base-path}/queries/**", "!$test"]
          deny:
            - {pkg: trimtab.dev/trimtab/adapter, desc: imports run from cmd to adapter and scaler to queries}
            - {pkg: trimtab.dev/trimtab/scaler, desc: imports run from cmd to adapter and scaler to queries}
    funlen:
      lines: 70
      statements: 50
    gocognit:
      min-complexity: 20
    misspell:
      ignore-rules: [cancelled]
    nolintlint:
      require-explanation: true
      require-specific: true
  exclusions:
    generated: strict
    presets: [std-error-handling, common-false-positives]
    rules:
      # A table of cases is long without being complex.
      - path: _test\.go
        linters: [funlen, gocognit]

formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [trimtab.dev/trimtab]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
