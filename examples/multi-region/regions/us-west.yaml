overrides:
  - selector: region=us-west
    vars:
      account: "444444444444"
      resolvers: [10.40.0.53, 10.40.1.53]

x-labels:
  - &eks {region: us-west, distribution: eks}
  - &kubeadm {region: us-west, distribution: kubeadm}
  - &k3s {region: us-west, distribution: k3s}

clusters:
  - {name: us-west-eks-1, context: us-west-eks-1, env: staging, labels: *eks}
  - {name: us-west-eks-2, context: us-west-eks-2, env: prod, labels: *eks}
  - {name: us-west-eks-3, context: us-west-eks-3, env: prod, labels: *eks}
  - {name: us-west-eks-4, context: us-west-eks-4, env: prod, labels: *eks}
  - {name: us-west-eks-5, context: us-west-eks-5, env: prod, labels: *eks}
  - {name: us-west-eks-6, context: us-west-eks-6, env: prod, labels: *eks}
  - {name: us-west-eks-7, context: us-west-eks-7, env: prod, labels: *eks}
  - {name: us-west-eks-8, context: us-west-eks-8, env: prod, labels: *eks}
  - {name: us-west-kubeadm-1, context: us-west-kubeadm-1, env: staging, labels: *kubeadm}
  - {name: us-west-kubeadm-2, context: us-west-kubeadm-2, env: prod, labels: *kubeadm}
  - {name: us-west-kubeadm-3, context: us-west-kubeadm-3, env: prod, labels: *kubeadm}
  - {name: us-west-kubeadm-4, context: us-west-kubeadm-4, env: prod, labels: *kubeadm}
  - {name: us-west-k3s-1, context: us-west-k3s-1, env: staging, labels: *k3s}
  - {name: us-west-k3s-2, context: us-west-k3s-2, env: prod, labels: *k3s}
  - {name: us-west-k3s-3, context: us-west-k3s-3, env: prod, labels: *k3s}
  - {name: us-west-k3s-4, context: us-west-k3s-4, env: prod, labels: *k3s}
  - {name: us-west-k3s-5, context: us-west-k3s-5, env: prod, labels: *k3s}
  - {name: us-west-k3s-6, context: us-west-k3s-6, env: prod, labels: *k3s}
  - {name: us-west-k3s-7, context: us-west-k3s-7, env: prod, labels: *k3s}
  - {name: us-west-k3s-8, context: us-west-k3s-8, env: prod, labels: *k3s}
