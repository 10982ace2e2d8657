# A stand-in: the official chart's main values, with its defaults. The controller's
# are at the top level. Every component also reads podAnnotations, podLabels,
# deploymentAnnotations, strategy, affinity, tolerations and serviceAccount.annotations.
global:
  logLevel: 2
  commonLabels: {}
  imagePullSecrets: []
  priorityClassName: ""
  rbac: {create: true}
  leaderElection: {namespace: kube-system}
installCRDs: false
crds: {enabled: false, keep: true}
imageRegistry: quay.io
imageNamespace: jetstack

replicaCount: 1
image: {name: cert-manager-controller, repository: "", pullPolicy: IfNotPresent}
serviceAccount: {create: true}
nodeSelector: {kubernetes.io/os: linux}
extraArgs: []
extraEnv: []
resources: {}
clusterResourceNamespace: ""
featureGates: ""
maxConcurrentChallenges: 60

acmesolver:
  image: {name: cert-manager-acmesolver, repository: ""}

webhook:
  replicaCount: 1
  image: {name: cert-manager-webhook, repository: "", pullPolicy: IfNotPresent}
  serviceAccount: {create: true}
  nodeSelector: {kubernetes.io/os: linux}
  extraArgs: []
  extraEnv: []
  resources: {}
  securePort: 10250
  hostNetwork: false
  timeoutSeconds: 30

cainjector:
  enabled: true
  replicaCount: 1
  image: {name: cert-manager-cainjector, repository: "", pullPolicy: IfNotPresent}
  serviceAccount: {create: true}
  nodeSelector: {kubernetes.io/os: linux}
  extraArgs: []
  extraEnv: []
  resources: {}

startupapicheck:
  enabled: true
  image: {name: cert-manager-startupapicheck, repository: "", pullPolicy: IfNotPresent}
  serviceAccount: {create: true}
  nodeSelector: {kubernetes.io/os: linux}
  extraArgs: [-v]
  extraEnv: []
  resources: {}
  timeout: 1m
  backoffLimit: 4
