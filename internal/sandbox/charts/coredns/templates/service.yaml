{{- $service := .Values.service -}}
apiVersion: v1
kind: Service
metadata: {{- include "dns.metadata" (dict "root" . "name" $service.name "annotations" $service.annotations) | nindent 2 }}
spec:
  type: {{ .Values.serviceType | default "ClusterIP" }}
  {{- with $service.clusterIP }}
  clusterIP: {{ quote . }}
  {{- end }}
  selector: {{ $service.selector | default (include "dns.selector" . | fromYaml) | toJson }}
  ports:
    {{- range $port, $listener := include "dns.listeners" . | fromJson }}
    {{- range list "UDP" "TCP" }}
    {{- if get $listener . }}
    - {name: {{ lower . }}-{{ $port }}, protocol: {{ . }}, port: {{ int $listener.servicePort }}, targetPort: {{ int $port }}}
    {{- end }}
    {{- end }}
    {{- end }}
