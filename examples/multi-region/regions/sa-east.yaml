overrides:
  - selector: region=sa-east
    vars:
      account: "666666666666"
      resolvers: [10.60.0.53, 10.60.1.53]

x-labels:
  - &eks {region: sa-east, distribution: eks}
  - &kubeadm {region: sa-east, distribution: kubeadm}
  - &k3s {region: sa-east, distribution: k3s}

clusters:
  - {name: sa-east-eks-1, context: sa-east-eks-1, env: staging, labels: *eks}
  - {name: sa-east-eks-2, context: sa-east-eks-2, env: prod, labels: *eks}
  - {name: sa-east-eks-3, context: sa-east-eks-3, env: prod, labels: *eks}
  - {name: sa-east-eks-4, context: sa-east-eks-4, env: prod, labels: *eks}
  - {name: sa-east-eks-5, context: sa-east-eks-5, env: prod, labels: *eks}
  - {name: sa-east-eks-6, context: sa-east-eks-6, env: prod, labels: *eks}
  - {name: sa-east-eks-7, context: sa-east-eks-7, env: prod, labels: *eks}
  - {name: sa-east-eks-8, context: sa-east-eks-8, env: prod, labels: *eks}
  - {name: sa-east-kubeadm-1, context: sa-east-kubeadm-1, env: staging, labels: *kubeadm}
  - {name: sa-east-kubeadm-2, context: sa-east-kubeadm-2, env: prod, labels: *kubeadm}
  - {name: sa-east-kubeadm-3, context: sa-east-kubeadm-3, env: prod, labels: *kubeadm}
  - {name: sa-east-kubeadm-4, context: sa-east-kubeadm-4, env: prod, labels: *kubeadm}
  - {name: sa-east-k3s-1, context: sa-east-k3s-1, env: staging, labels: *k3s}
  - {name: sa-east-k3s-2, context: sa-east-k3s-2, env: prod, labels: *k3s}
  - {name: sa-east-k3s-3, context: sa-east-k3s-3, env: prod, labels: *k3s}
  - {name: sa-east-k3s-4, context: sa-east-k3s-4, env: prod, labels: *k3s}
  - {name: sa-east-k3s-5, context: sa-east-k3s-5, env: prod, labels: *k3s}
  - {name: sa-east-k3s-6, context: sa-east-k3s-6, env: prod, labels: *k3s}
  - {name: sa-east-k3s-7, context: sa-east-k3s-7, env: prod, labels: *k3s}
  - {name: sa-east-k3s-8, context: sa-east-k3s-8, env: prod, labels: *k3s}
