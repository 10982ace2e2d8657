apiVersion: fleet/v1
name: acme
x-small: &small {requests: {cpu: 0.1, memory: 64Mi}}
state: {backend: "s3://acme-state", secretsProvider: passphrase}
vars: {replicas: 3}
addons:
  coredns:
    replicaCount: ${{ vars.replicas }}
    resources: *small
    image: {tag: 1.10, pullSecrets: [a, {name: b}]}
    tolerations: {$append: [{key: a, operator: Exists}]}
    stubDomains: {corp.example.com: [10.0.0.2, {$env: DNS}]}
    helmOptions: {version: 1.46.2, timeout: 10m, repositoryOpts: {password: {$exec: [pass, charts]}}}
  certManager:
    no_proxy: [a, b]
    nodeSelector: {nodeSelectorTerms: [{matchExpressions: [{key: a, operator: Exists}]}]}
    issuerSecrets: {dns: {token: {$file: token.txt}}}
    clusterIssuers: {own: {selfSigned: {}}}
environments:
  staging:
  prod:
    production: true
    after: staging
    addons:
      coredns: {resources: {limits: {cpu: null}}}
    rollout:
      maxFailures: 0
      waves:
        - {name: canary, selector: canary=true, soak: 5m}
        - {name: early, size: 25%}
overrides:
  - selector: provider=eks
    addons:
      certManager:
        webhook: {securePort: 10260}
        serviceAccount:
          annotations: {eks.amazonaws.com/role-arn: "arn:aws:iam::${{ vars.account }}:role/${{ cluster.name }}"}
clusters:
  - name: eu-1
    env: prod
    labels: {provider: eks, canary: true}
    vars: {account: "123456789012"}
    context: eu-1
    kubeconfig: kube/eu.yaml
  - name: edge-7
    env: staging
    paused: true
    unreachable: warn
    authentication:
      serviceAccount:
        masterUrl: https://edge-7.example.com:6443
        token: {$env: EDGE_7_TOKEN}
        caCertificate: {$file: certs/edge-7.pem}
    addons:
      certManager: {enabled: false}
