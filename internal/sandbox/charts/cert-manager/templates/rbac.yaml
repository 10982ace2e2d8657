{{- if .Values.global.rbac.create }}
{{- $it := list . "controller" }}
{{- range $resource := list "issuers" "clusterissuers" "certificates" }}
{{- $name := print (include "cm.name" $it) "-controller-" $resource }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $name }}
  labels: {{ include "cm.labels" $it }}
rules:
  - {apiGroups: [cert-manager.io], resources: [{{ $resource }}, {{ $resource }}/status], verbs: [get, list, watch, update, patch]}
  - {apiGroups: [""], resources: [secrets], verbs: [get, list, watch, create, update, delete]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: {{ $name }}
  labels: {{ include "cm.labels" $it }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ $name }}}
subjects:
  - {kind: ServiceAccount, name: {{ include "cm.account" $it | quote }}, namespace: {{ quote $.Release.Namespace }}}
{{- end }}
{{- $name := print (include "cm.name" $it) ":leaderelection" | quote }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: {{ $name }}
  namespace: {{ quote .Values.global.leaderElection.namespace }}
  labels: {{ include "cm.labels" $it }}
rules:
  - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [get, create, update, patch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: {{ $name }}
  namespace: {{ quote .Values.global.leaderElection.namespace }}
  labels: {{ include "cm.labels" $it }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ $name }}}
subjects:
  - {kind: ServiceAccount, name: {{ include "cm.account" $it | quote }}, namespace: {{ quote .Release.Namespace }}}
{{- end }}
