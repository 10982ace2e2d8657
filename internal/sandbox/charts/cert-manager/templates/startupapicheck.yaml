{{- if .Values.startupapicheck.enabled }}
{{- $it := list . "startupapicheck" }}
{{- $hook := dict "helm.sh/hook" "post-install" "helm.sh/hook-delete-policy" "before-hook-creation,hook-succeeded" }}
{{- if .Values.startupapicheck.serviceAccount.create }}
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ include "cm.account" $it | quote }}
  namespace: {{ quote .Release.Namespace }}
  labels: {{ include "cm.labels" $it }}
  annotations: {{ set $hook "helm.sh/hook-weight" "-5" | toJson }}
{{- end }}
---
apiVersion: batch/v1
kind: Job
metadata:
  name: {{ include "cm.name" $it }}
  namespace: {{ quote .Release.Namespace }}
  labels: {{ include "cm.labels" $it }}
  annotations: {{ set $hook "helm.sh/hook-weight" "1" | toJson }}
spec:
  backoffLimit: {{ .Values.startupapicheck.backoffLimit }}
  template: {{- include "cm.pod" $it | nindent 4 }}
{{- end }}
