apiVersion: v1
kind: ConfigMap
metadata:
  name: stored
data:
  round: {{ .Values.podLabels.round | quote }}
  token: {{ .Values.podAnnotations.token | quote }}
