# An account for `fleet up`, `reconcile`, `rollback`, `hold` and `destroy`, and all that only reads.
#
#   kubectl create namespace fleet-system
#   kubectl create namespace cert-manager
#   kubectl apply -f write.yaml
#
# The charts create ClusterRoles with rights that this account lacks, such as cert-manager's
# over every Secret, so it needs `escalate` and `bind`. With those, whoever holds its token can
# make themselves an administrator. The role contains mistakes, not an attacker.
apiVersion: v1
kind: ServiceAccount
metadata: {name: fleet-write, namespace: fleet-system}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: fleet-write}
rules:
  # Who runs DNS and cert-manager now, wherever that is, and how they are doing.
  - {apiGroups: [""], resources: [namespaces, nodes, services], verbs: &read [get, list]}
  - {apiGroups: [apps], resources: [deployments, daemonsets], verbs: *read}
  - {apiGroups: [cert-manager.io], resources: [certificates, issuers], verbs: *read}
  # A release's namespace, and holds, which are annotations on fleet-system.
  - {apiGroups: [""], resources: [namespaces], verbs: [create]}
  - {apiGroups: [""], resources: [namespaces], resourceNames: [fleet-system], verbs: [patch]}
  # The charts' cluster-wide objects, and clusterIssuers.
  - {apiGroups: [apiextensions.k8s.io], resources: [customresourcedefinitions], verbs: &write [get, list, watch, create, update, patch, delete]}
  - {apiGroups: [admissionregistration.k8s.io], resources: [mutatingwebhookconfigurations, validatingwebhookconfigurations], verbs: *write}
  - {apiGroups: [cert-manager.io], resources: [clusterissuers], verbs: *write}
  - {apiGroups: [rbac.authorization.k8s.io], resources: [clusterroles, clusterrolebindings], verbs: *write}
  - {apiGroups: [rbac.authorization.k8s.io], resources: [clusterroles], verbs: [bind, escalate]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: fleet-write}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: fleet-write}
subjects: [{kind: ServiceAccount, name: fleet-write, namespace: fleet-system}]
---
# Bound in each namespace that a release writes to.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: fleet-write-releases}
rules:
  - {apiGroups: [""], resources: [configmaps, secrets, serviceaccounts, services], verbs: &write [get, list, watch, create, update, patch, delete]}
  - {apiGroups: [apps], resources: [deployments], verbs: *write}
  - {apiGroups: [autoscaling], resources: [horizontalpodautoscalers], verbs: *write}
  - {apiGroups: [batch], resources: [jobs], verbs: *write}
  - {apiGroups: [monitoring.coreos.com], resources: [podmonitors, servicemonitors], verbs: *write}
  - {apiGroups: [networking.k8s.io], resources: [networkpolicies], verbs: *write}
  - {apiGroups: [policy], resources: [poddisruptionbudgets], verbs: *write}
  - {apiGroups: [rbac.authorization.k8s.io], resources: [roles, rolebindings], verbs: *write}
  - {apiGroups: [rbac.authorization.k8s.io], resources: [roles], verbs: [bind, escalate]}
  # The wait for healthy pods, the DNS probe, and the pods of CoreDNS's trial.
  - {apiGroups: [""], resources: [pods], verbs: [get, list, create, delete]}
  - {apiGroups: [""], resources: [events], verbs: &read [get, list]}
  - {apiGroups: [apps], resources: [replicasets], verbs: *read}
  - {apiGroups: [discovery.k8s.io], resources: [endpointslices], verbs: [get, list, create, delete]} # to write is for a port's new name
  - {apiGroups: [""], resources: [pods/portforward], verbs: [get, create]}
  # cert-manager's leader elections.
  - {apiGroups: [coordination.k8s.io], resources: [leases], resourceNames: [cert-manager-controller, cert-manager-cainjector-leader-election], verbs: [get, delete]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: fleet-write-releases, namespace: kube-system}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: fleet-write-releases}
subjects: [{kind: ServiceAccount, name: fleet-write, namespace: fleet-system}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: fleet-write-releases, namespace: cert-manager}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: fleet-write-releases}
subjects: [{kind: ServiceAccount, name: fleet-write, namespace: fleet-system}]
---
# Fleet's record, its Lease, and the cert-manager probe's throwaway objects.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: fleet-write, namespace: fleet-system}
rules:
  - {apiGroups: [""], resources: [secrets], verbs: [get, create, patch, delete]}
  - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [get, create, update]}
  - {apiGroups: [cert-manager.io], resources: [certificates, issuers], verbs: [create, delete]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: fleet-write, namespace: fleet-system}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: fleet-write}
subjects: [{kind: ServiceAccount, name: fleet-write, namespace: fleet-system}]
