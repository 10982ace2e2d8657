{{- if .Values.hpa.enabled -}}
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata: {{- include "dns.metadata" (dict "root" .) | nindent 2 }}
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: {{ .Values.deployment.name | default (include "dns.fullname" .) | quote }}}
  {{- omit .Values.hpa "enabled" | toYaml | nindent 2 }}
{{- end }}
