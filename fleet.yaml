# yaml-language-server: $schema=fleet.schema.json
#
# A fleet for the local clusters of `fleet sandbox up`. Its charts are small
# stand-ins, so that it needs no internet: drop the two `chart` lines for the official ones.
apiVersion: fleet/v1
name: demo

addons:
  coredns:
    service: {clusterIP: 10.96.0.10}
    helmOptions:
      chart: .fleet/sandbox/charts/coredns
  certManager:
    helmOptions:
      chart: .fleet/sandbox/charts/cert-manager

environments:
  staging: {}
  prod:
    production: true
    after: staging
    addons:
      coredns: {replicaCount: 3}
    rollout:
      waves:
        - {name: canary, selector: canary=true}

clusters:
  - name: staging-1
    env: staging
    context: staging-1
    kubeconfig: &sandbox .fleet/sandbox/kubeconfig
  - name: prod-1
    env: prod
    labels: {canary: "true"}
    context: prod-1
    kubeconfig: *sandbox
  - name: prod-2
    env: prod
    context: prod-2
    kubeconfig: *sandbox
