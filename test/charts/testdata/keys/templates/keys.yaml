{{- $old := lookup "v1" "Secret" .Release.Namespace "password" }}
{{- $password := randAlphaNum 24 }}
{{- if $old }}{{ $password = $old.data.password | b64dec }}{{ else if .Release.IsUpgrade }}{{ fail "an upgrade needs the password" }}{{ end }}
{{- $ca := genCA "keys" 365 }}
apiVersion: v1
kind: Secret
metadata: {name: password}
data: {password: {{ b64enc $password }}}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: settings
  annotations: {written: {{ now | date "2006-01-02T15:04:05" | quote }}}
data:
  ca: {{ $ca.Cert | b64enc }}
  settings: |
    level {{ .Values.level }}
    password {{ $password }}
    token {{ randAlphaNum 24 }}
