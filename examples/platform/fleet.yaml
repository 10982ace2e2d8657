# A platform: CoreDNS, cert-manager with a private CA, and five other charts, in order.
apiVersion: fleet/v1
name: platform

addons:
  coredns:
    service: {clusterIP: 10.96.0.10}
    helmOptions: {version: 1.46.2}

  certManager:
    helmOptions: {version: v1.21.1}
    clusterIssuers:
      self: {selfSigned: {}}
      ca: {ca: {secretName: root}}
    objects:
      root:
        apiVersion: cert-manager.io/v1
        kind: Certificate
        metadata: {name: root}
        spec: {isCA: true, commonName: "${{ cluster.name }} root", secretName: root, issuerRef: {name: self, kind: ClusterIssuer}}

  trust-manager:
    needs: [certManager]
    helmOptions:
      chart: trust-manager
      repositoryOpts: {repo: https://charts.jetstack.io}
      version: v0.24.0
      namespace: cert-manager
    objects:
      roots:
        apiVersion: trust.cert-manager.io/v1alpha1
        kind: Bundle
        metadata: {name: roots}
        spec:
          sources: [{secret: {name: root, key: ca.crt}}]
          target: {configMap: {key: roots.pem}}

  metrics-server:
    helmOptions:
      chart: metrics-server
      repositoryOpts: {repo: https://kubernetes-sigs.github.io/metrics-server}
      version: 3.13.1

  ingress-nginx:
    needs: [monitoring] # for the kind ServiceMonitor
    helmOptions:
      chart: ingress-nginx
      repositoryOpts: {repo: https://kubernetes.github.io/ingress-nginx}
      version: 4.15.1
      values:
        controller:
          replicaCount: 2
          metrics: {enabled: true, serviceMonitor: {enabled: true}}
    probe:
      ready: [{kind: Deployment, expression: status.availableReplicas >= 2}]

  external-dns:
    needs: [ingress-nginx]
    helmOptions:
      chart: external-dns
      repositoryOpts: {repo: https://kubernetes-sigs.github.io/external-dns}
      version: 1.21.1
      values:
        provider: {name: cloudflare}
        txtOwnerId: ${{ cluster.name }}
        env: [{name: CF_API_TOKEN, valueFrom: {secretKeyRef: {name: cloudflare, key: token}}}]
    objects:
      token:
        apiVersion: v1
        kind: Secret
        metadata: {name: cloudflare}
        stringData: {token: {$env: CLOUDFLARE_API_TOKEN}}

  monitoring:
    helmOptions:
      chart: kube-prometheus-stack
      repositoryOpts: {repo: https://prometheus-community.github.io/helm-charts}
      version: 88.5.3
      valueYamlFiles: [values/monitoring.yaml]

environments:
  staging: {}
  prod:
    production: true
    after: staging
    rollout:
      waves: [{name: canary, size: 1, soak: 10m}]

clusters:
  - {name: staging-1, context: staging-1, env: staging}
  - {name: prod-1, context: prod-1, env: prod}
  - {name: prod-2, context: prod-2, env: prod}
