version: "2"
run:
  timeout: 30m
  build-tags: [kustomize_disable_go_plugin_support]
linters:
  default: standard
  enable: [copyloopvar, errorlint, misspell, nolintlint, unconvert]
formatters:
  enable: [gofmt]
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
