overrides:
  - selector: region=eu-west
    vars:
      account: "222222222222"
      resolvers: [10.20.0.53, 10.20.1.53]

x-labels:
  - &eks {region: eu-west, distribution: eks}
  - &kubeadm {region: eu-west, distribution: kubeadm}
  - &k3s {region: eu-west, distribution: k3s}

clusters:
  - {name: eu-west-eks-1, context: eu-west-eks-1, env: staging, labels: *eks}
  - {name: eu-west-eks-2, context: eu-west-eks-2, env: prod, labels: *eks}
  - {name: eu-west-eks-3, context: eu-west-eks-3, env: prod, labels: *eks}
  - {name: eu-west-eks-4, context: eu-west-eks-4, env: prod, labels: *eks}
  - {name: eu-west-eks-5, context: eu-west-eks-5, env: prod, labels: *eks}
  - {name: eu-west-eks-6, context: eu-west-eks-6, env: prod, labels: *eks}
  - {name: eu-west-eks-7, context: eu-west-eks-7, env: prod, labels: *eks}
  - {name: eu-west-eks-8, context: eu-west-eks-8, env: prod, labels: *eks}
  - {name: eu-west-kubeadm-1, context: eu-west-kubeadm-1, env: staging, labels: *kubeadm}
  - {name: eu-west-kubeadm-2, context: eu-west-kubeadm-2, env: prod, labels: *kubeadm}
  - {name: eu-west-kubeadm-3, context: eu-west-kubeadm-3, env: prod, labels: *kubeadm}
  - {name: eu-west-kubeadm-4, context: eu-west-kubeadm-4, env: prod, labels: *kubeadm}
  - {name: eu-west-k3s-1, context: eu-west-k3s-1, env: staging, labels: *k3s}
  - {name: eu-west-k3s-2, context: eu-west-k3s-2, env: prod, labels: *k3s}
  - {name: eu-west-k3s-3, context: eu-west-k3s-3, env: prod, labels: *k3s}
  - {name: eu-west-k3s-4, context: eu-west-k3s-4, env: prod, labels: *k3s}
  - {name: eu-west-k3s-5, context: eu-west-k3s-5, env: prod, labels: *k3s}
  - {name: eu-west-k3s-6, context: eu-west-k3s-6, env: prod, labels: *k3s}
  - {name: eu-west-k3s-7, context: eu-west-k3s-7, env: prod, labels: *k3s}
  - {name: eu-west-k3s-8, context: eu-west-k3s-8, env: prod, labels: *k3s}
