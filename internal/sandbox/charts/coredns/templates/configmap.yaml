apiVersion: v1
kind: ConfigMap
metadata: {{- include "dns.metadata" (dict "root" .) | nindent 2 }}
data:
  Corefile: |- {{- include "dns.corefile" . | trim | nindent 4 }}
  {{- range .Values.zoneFiles }}
  {{ quote .filename }}: {{ toJson .contents }}
  {{- end }}
