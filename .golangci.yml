version: "2"
run:
  timeout: 30m
  build-tags: [kustomize_disable_go_plugin_support, node]
linters:
  default: standard
  enable: [copyloopvar, depguard, errorlint, misspell, nolintlint, unconvert]
  settings:
    depguard:
      rules:
        # The core imports only the standard library and itself, in this order, so that a simulation can run it.
        record:
          list-mode: strict
          files: ["**/internal/record/*.go", "!$test"]
          allow: [$gostd]
        plan:
          list-mode: strict
          files: ["**/internal/plan/*.go", "!$test"]
          allow: [$gostd, fleet/internal/record$]
        reconcile:
          list-mode: strict
          files: ["**/internal/reconcile/*.go", "!$test"]
          allow: [$gostd, fleet/internal/record$, fleet/internal/plan$]
        rollout:
          list-mode: strict
          files: ["**/internal/rollout/*.go", "!$test"]
          allow: [$gostd, fleet/internal/record$, fleet/internal/plan$, fleet/internal/reconcile$]
        simulation:
          list-mode: strict
          files: ["**/internal/simulation/*.go", "!$test"]
          allow: [$gostd, fleet/internal/record$, fleet/internal/plan$, fleet/internal/reconcile$, fleet/internal/rollout$]
        pulumi:
          list-mode: lax
          files: ["**/internal/**", "**/cmd/**", "**/stacks/*/*.go", "!**/internal/engine/**", "!**/internal/cluster/**", "!$test"]
          deny:
            - {pkg: github.com/pulumi, desc: "only stacks, engine and their wiring import Pulumi, which is slow to link"}
            - {pkg: fleet/stacks$, desc: it imports Pulumi}
        addons:
          list-mode: lax
          files: ["**/internal/**", "!**/internal/addon/builtin/**", "!**/internal/cli/**", "!**/internal/fleettest/**", "!**/internal/schema/generate/**", "!$test"]
          deny:
            - {pkg: fleet/internal/addon/builtin$, desc: the list of add-ons is passed in}
            - {pkg: fleet/internal/addon/coredns$, desc: go through addon.Addon}
            - {pkg: fleet/internal/addon/certmanager$, desc: go through addon.Addon}
formatters:
  enable: [gofmt]
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
