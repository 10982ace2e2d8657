overrides:
  - selector: region=eu-north
    vars:
      account: "111111111111"
      resolvers: [10.10.0.53, 10.10.1.53]

x-labels:
  - &eks {region: eu-north, distribution: eks}
  - &kubeadm {region: eu-north, distribution: kubeadm}
  - &k3s {region: eu-north, distribution: k3s}

clusters:
  - {name: eu-north-eks-1, context: eu-north-eks-1, env: staging, labels: *eks}
  - {name: eu-north-eks-2, context: eu-north-eks-2, env: prod, labels: *eks}
  - {name: eu-north-eks-3, context: eu-north-eks-3, env: prod, labels: *eks}
  - {name: eu-north-eks-4, context: eu-north-eks-4, env: prod, labels: *eks}
  - {name: eu-north-eks-5, context: eu-north-eks-5, env: prod, labels: *eks}
  - {name: eu-north-eks-6, context: eu-north-eks-6, env: prod, labels: *eks}
  - {name: eu-north-eks-7, context: eu-north-eks-7, env: prod, labels: *eks}
  - {name: eu-north-eks-8, context: eu-north-eks-8, env: prod, labels: *eks}
  - {name: eu-north-kubeadm-1, context: eu-north-kubeadm-1, env: staging, labels: *kubeadm}
  - {name: eu-north-kubeadm-2, context: eu-north-kubeadm-2, env: prod, labels: *kubeadm}
  - {name: eu-north-kubeadm-3, context: eu-north-kubeadm-3, env: prod, labels: *kubeadm}
  - {name: eu-north-kubeadm-4, context: eu-north-kubeadm-4, env: prod, labels: *kubeadm}
  - {name: eu-north-k3s-1, context: eu-north-k3s-1, env: staging, labels: *k3s}
  - {name: eu-north-k3s-2, context: eu-north-k3s-2, env: prod, labels: *k3s}
  - {name: eu-north-k3s-3, context: eu-north-k3s-3, env: prod, labels: *k3s}
  - {name: eu-north-k3s-4, context: eu-north-k3s-4, env: prod, labels: *k3s}
  - {name: eu-north-k3s-5, context: eu-north-k3s-5, env: prod, labels: *k3s}
  - {name: eu-north-k3s-6, context: eu-north-k3s-6, env: prod, labels: *k3s}
  - {name: eu-north-k3s-7, context: eu-north-k3s-7, env: prod, labels: *k3s}
  - {name: eu-north-k3s-8, context: eu-north-k3s-8, env: prod, labels: *k3s}
