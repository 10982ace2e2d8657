# Takes over kubeadm's CoreDNS, and a cert-manager that was installed with Helm.
#
#   fleet adopt --cluster legacy --dry-run    # what would change, and the settings that keep it as it is
#   fleet adopt --cluster legacy
#
# Until then, `fleet up` reports both as unmanaged and touches neither.
apiVersion: fleet/v1
name: adoption

clusters:
  - name: legacy
    context: legacy
    addons:
      # kubeadm's names, address and selector. The dry run prints the rest for your cluster.
      coredns:
        helmOptions: {version: 1.46.2}
        k8sAppLabelOverride: kube-dns
        service:
          name: kube-dns
          clusterIP: 10.96.0.10
          selector: &pods {k8s-app: kube-dns}
        deployment:
          name: coredns
          selector: {matchLabels: *pods}
      # The release as `helm list` shows it. Upgrade afterwards, one minor version at a time.
      certManager:
        helmOptions:
          name: certs
          namespace: cert-manager
          version: v1.20.3
          valueYamlFiles: [cert-manager-values.yaml]
