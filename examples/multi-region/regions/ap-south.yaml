overrides:
  - selector: region=ap-south
    vars:
      account: "555555555555"
      resolvers: [10.50.0.53, 10.50.1.53]

x-labels:
  - &eks {region: ap-south, distribution: eks}
  - &kubeadm {region: ap-south, distribution: kubeadm}
  - &k3s {region: ap-south, distribution: k3s}

clusters:
  - {name: ap-south-eks-1, context: ap-south-eks-1, env: staging, labels: *eks}
  - {name: ap-south-eks-2, context: ap-south-eks-2, env: prod, labels: *eks}
  - {name: ap-south-eks-3, context: ap-south-eks-3, env: prod, labels: *eks}
  - {name: ap-south-eks-4, context: ap-south-eks-4, env: prod, labels: *eks}
  - {name: ap-south-eks-5, context: ap-south-eks-5, env: prod, labels: *eks}
  - {name: ap-south-eks-6, context: ap-south-eks-6, env: prod, labels: *eks}
  - {name: ap-south-eks-7, context: ap-south-eks-7, env: prod, labels: *eks}
  - {name: ap-south-eks-8, context: ap-south-eks-8, env: prod, labels: *eks}
  - {name: ap-south-kubeadm-1, context: ap-south-kubeadm-1, env: staging, labels: *kubeadm}
  - {name: ap-south-kubeadm-2, context: ap-south-kubeadm-2, env: prod, labels: *kubeadm}
  - {name: ap-south-kubeadm-3, context: ap-south-kubeadm-3, env: prod, labels: *kubeadm}
  - {name: ap-south-kubeadm-4, context: ap-south-kubeadm-4, env: prod, labels: *kubeadm}
  - {name: ap-south-k3s-1, context: ap-south-k3s-1, env: staging, labels: *k3s}
  - {name: ap-south-k3s-2, context: ap-south-k3s-2, env: prod, labels: *k3s}
  - {name: ap-south-k3s-3, context: ap-south-k3s-3, env: prod, labels: *k3s}
  - {name: ap-south-k3s-4, context: ap-south-k3s-4, env: prod, labels: *k3s}
  - {name: ap-south-k3s-5, context: ap-south-k3s-5, env: prod, labels: *k3s}
  - {name: ap-south-k3s-6, context: ap-south-k3s-6, env: prod, labels: *k3s}
  - {name: ap-south-k3s-7, context: ap-south-k3s-7, env: prod, labels: *k3s}
  - {name: ap-south-k3s-8, context: ap-south-k3s-8, env: prod, labels: *k3s}
