{{- if .Values.serviceAccount.create }}
---
apiVersion: v1
kind: ServiceAccount
metadata: {{- include "dns.metadata" (dict "root" . "name" (include "dns.account" .) "annotations" .Values.serviceAccount.annotations) | nindent 2 }}
{{- end }}
{{- if .Values.rbac.create }}
{{- $role := .Values.clusterRole.nameOverride | default (include "dns.fullname" .) | quote }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $role }}
  labels: {{- include "dns.labels" . | nindent 4 }}
rules:
  - {apiGroups: [""], resources: [endpoints, services, pods, namespaces], verbs: [list, watch]}
  - {apiGroups: [discovery.k8s.io], resources: [endpointslices], verbs: [list, watch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: {{ $role }}
  labels: {{- include "dns.labels" . | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ $role }}}
subjects:
  - {kind: ServiceAccount, name: {{ include "dns.account" . | quote }}, namespace: {{ quote .Release.Namespace }}}
{{- end }}
