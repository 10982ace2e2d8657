overrides:
  - selector: region=us-east
    vars:
      account: "333333333333"
      resolvers: [10.30.0.53, 10.30.1.53]

x-labels:
  - &eks {region: us-east, distribution: eks}
  - &kubeadm {region: us-east, distribution: kubeadm}
  - &k3s {region: us-east, distribution: k3s}

clusters:
  - {name: us-east-eks-1, context: us-east-eks-1, env: staging, labels: *eks}
  - {name: us-east-eks-2, context: us-east-eks-2, env: prod, labels: *eks}
  - {name: us-east-eks-3, context: us-east-eks-3, env: prod, labels: *eks}
  - {name: us-east-eks-4, context: us-east-eks-4, env: prod, labels: *eks}
  - {name: us-east-eks-5, context: us-east-eks-5, env: prod, labels: *eks}
  - {name: us-east-eks-6, context: us-east-eks-6, env: prod, labels: *eks}
  - {name: us-east-eks-7, context: us-east-eks-7, env: prod, labels: *eks}
  - {name: us-east-eks-8, context: us-east-eks-8, env: prod, labels: *eks}
  - {name: us-east-kubeadm-1, context: us-east-kubeadm-1, env: staging, labels: *kubeadm}
  - {name: us-east-kubeadm-2, context: us-east-kubeadm-2, env: prod, labels: *kubeadm}
  - {name: us-east-kubeadm-3, context: us-east-kubeadm-3, env: prod, labels: *kubeadm}
  - {name: us-east-kubeadm-4, context: us-east-kubeadm-4, env: prod, labels: *kubeadm}
  - {name: us-east-k3s-1, context: us-east-k3s-1, env: staging, labels: *k3s}
  - {name: us-east-k3s-2, context: us-east-k3s-2, env: prod, labels: *k3s}
  - {name: us-east-k3s-3, context: us-east-k3s-3, env: prod, labels: *k3s}
  - {name: us-east-k3s-4, context: us-east-k3s-4, env: prod, labels: *k3s}
  - {name: us-east-k3s-5, context: us-east-k3s-5, env: prod, labels: *k3s}
  - {name: us-east-k3s-6, context: us-east-k3s-6, env: prod, labels: *k3s}
  - {name: us-east-k3s-7, context: us-east-k3s-7, env: prod, labels: *k3s}
  - {name: us-east-k3s-8, context: us-east-k3s-8, env: prod, labels: *k3s}
