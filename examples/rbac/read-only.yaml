# An account for `fleet preview`, `status` and `history`. It can change nothing.
#
#   kubectl create namespace fleet-system
#   kubectl create namespace cert-manager
#   kubectl apply -f read-only.yaml
#
# Helm keeps its releases in Secrets, and RBAC can't select by label, so this account
# reads every Secret in kube-system and cert-manager. Guard its token accordingly.
apiVersion: v1
kind: ServiceAccount
metadata: {name: fleet-read, namespace: fleet-system}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: fleet-read}
rules:
  # Who runs DNS and cert-manager now, wherever that is, and how they are doing.
  - {apiGroups: [""], resources: [namespaces, nodes, services], verbs: &read [get, list]}
  - {apiGroups: [apps], resources: [deployments, daemonsets], verbs: *read}
  - {apiGroups: [cert-manager.io], resources: [certificates, issuers, clusterissuers], verbs: *read}
  # The charts' cluster-wide objects.
  - {apiGroups: [apiextensions.k8s.io], resources: [customresourcedefinitions], verbs: *read}
  - {apiGroups: [admissionregistration.k8s.io], resources: [mutatingwebhookconfigurations, validatingwebhookconfigurations], verbs: *read}
  - {apiGroups: [rbac.authorization.k8s.io], resources: [clusterroles, clusterrolebindings], verbs: *read}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: fleet-read}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: fleet-read}
subjects: [{kind: ServiceAccount, name: fleet-read, namespace: fleet-system}]
---
# Bound in each namespace that holds a release.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: fleet-read-releases}
rules:
  - {apiGroups: [""], resources: [configmaps, pods, secrets, serviceaccounts], verbs: &read [get, list]}
  - {apiGroups: [apps], resources: [replicasets], verbs: *read}
  - {apiGroups: [autoscaling], resources: [horizontalpodautoscalers], verbs: *read}
  - {apiGroups: [batch], resources: [jobs], verbs: *read}
  - {apiGroups: [discovery.k8s.io], resources: [endpointslices], verbs: *read}
  - {apiGroups: [monitoring.coreos.com], resources: [podmonitors, servicemonitors], verbs: *read}
  - {apiGroups: [networking.k8s.io], resources: [networkpolicies], verbs: *read}
  - {apiGroups: [policy], resources: [poddisruptionbudgets], verbs: *read}
  - {apiGroups: [rbac.authorization.k8s.io], resources: [roles, rolebindings], verbs: *read}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: fleet-read-releases, namespace: kube-system}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: fleet-read-releases}
subjects: [{kind: ServiceAccount, name: fleet-read, namespace: fleet-system}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: fleet-read-releases, namespace: cert-manager}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: fleet-read-releases}
subjects: [{kind: ServiceAccount, name: fleet-read, namespace: fleet-system}]
---
# Fleet's record and its Lease, and no other Secret there.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: fleet-read, namespace: fleet-system}
rules:
  - apiGroups: [""]
    resources: [secrets]
    resourceNames: [fleet, fleet.1, fleet.2, fleet.3, fleet.4, fleet.5, fleet.6, fleet.7, fleet.8,
      fleet.9, fleet.10, fleet.11, fleet.12, fleet.13, fleet.14, fleet.15, fleet.16]
    verbs: [get]
  - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [get]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: fleet-read, namespace: fleet-system}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: fleet-read}
subjects: [{kind: ServiceAccount, name: fleet-read, namespace: fleet-system}]
