# 120 clusters in 6 regions, on EKS, kubeadm and k3s. This file says what they have in
# common, and each file in regions/ says what is a region's own.
apiVersion: fleet/v1
name: multi-region
state:
  backend: s3://example-fleet-state
include: regions/*.yaml

imageRegistry: ${{ labels.region }}.registry.example.com

vars:
  role: arn:aws:iam::${{ vars.account }}:role/cert-manager-${{ cluster.name }}

addons:
  coredns:
    helmOptions: {version: 1.46.2}
    service:
      name: kube-dns
      clusterIP: ${{ vars.dnsAddress }}
    stubDomains:
      corp.example.com: [10.0.0.53, 10.0.1.53]
      ${{ labels.region }}.internal.example.com: ${{ vars.resolvers }}
  certManager:
    helmOptions: {version: v1.21.1}
    clusterIssuers:
      letsencrypt:
        acme:
          server: ${{ vars.acme }}
          email: platform@example.com
          privateKeySecretRef: {name: letsencrypt-account}
          solvers:
            - dns01:
                route53: ${{ vars.route53 }}

environments:
  staging:
    vars: {acme: "https://acme-staging-v02.api.letsencrypt.org/directory"}
  prod:
    production: true
    after: staging
    vars: {acme: "https://acme-v02.api.letsencrypt.org/directory"}
    rollout:
      waves:
        - {name: canary, selector: "region=eu-north,distribution!=k3s", soak: 10m}
        - {name: early, size: 25%}

overrides:
  # On EKS, the pod's service account takes the cluster's role.
  - selector: distribution=eks
    vars:
      dnsAddress: 10.100.0.10
      route53: {region: us-east-1}
    addons:
      coredns: {replicaCount: 3}
      certManager:
        webhook: {securePort: 10260}
        serviceAccount:
          annotations: {eks.amazonaws.com/role-arn: "${{ vars.role }}"}

  # Elsewhere, an access key does.
  - selector: distribution!=eks
    vars:
      route53:
        region: us-east-1
        role: ${{ vars.role }}
        accessKeyIDSecretRef: {name: route53, key: id}
        secretAccessKeySecretRef: {name: route53, key: secret}
    addons:
      certManager:
        issuerSecrets:
          route53:
            id: {$env: ROUTE53_ACCESS_KEY_ID}
            secret: {$env: ROUTE53_SECRET_ACCESS_KEY}

  - selector: distribution=kubeadm
    vars: {dnsAddress: 10.96.0.10}

  # The edge, started with --disable=coredns. A site that is offline is no failure.
  - selector: distribution=k3s
    vars: {dnsAddress: 10.43.0.10}
    unreachable: warn
