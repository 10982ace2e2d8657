version: "2"
run:
  timeout: 15m
linters:
  default: standard
  enable: [copyloopvar, errorlint, misspell, nolintlint, unconvert]
formatters:
  enable: [gofmt]
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
