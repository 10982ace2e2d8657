# CoreDNS and cert-manager, from the official charts, on two contexts of your kubeconfig.
apiVersion: fleet/v1
name: minimal

addons:
  coredns:
    service: {clusterIP: 10.96.0.10} # the address that the kubelets give to pods
    helmOptions: {version: 1.46.2}
  certManager:
    helmOptions: {version: v1.21.1}

clusters:
  - {name: one, context: one}
  - {name: two, context: two}
