{{- range $component := list "controller" "webhook" (.Values.cainjector.enabled | ternary "cainjector" "") | compact }}
{{- $it := list $ $component }}
{{- $own := get $.Values $component | default $.Values }}
{{- if $own.serviceAccount.create }}
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ include "cm.account" $it | quote }}
  namespace: {{ quote $.Release.Namespace }}
  labels: {{ include "cm.labels" $it }}
  {{- with $own.serviceAccount.annotations }}
  annotations: {{ toJson . }}
  {{- end }}
{{- end }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ include "cm.name" $it }}
  namespace: {{ quote $.Release.Namespace }}
  labels: {{ include "cm.labels" $it }}
  {{- with $own.deploymentAnnotations }}
  annotations: {{ toJson . }}
  {{- end }}
spec:
  replicas: {{ $own.replicaCount }}
  {{- with $own.strategy }}
  strategy: {{ toJson . }}
  {{- end }}
  selector:
    matchLabels: {{- include "cm.selector" $it | nindent 6 }}
  template: {{- include "cm.pod" $it | nindent 4 }}
{{- end }}
