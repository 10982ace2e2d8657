# From `helm get values certs --namespace cert-manager --output yaml`.
crds:
  enabled: true
replicaCount: 2
