{{- define "dns.fullname" -}}
{{- $app := .Values.nameOverride | default .Chart.Name -}}
{{- $joined := contains $app .Release.Name | ternary .Release.Name (print .Release.Name "-" $app) -}}
{{- .Values.fullnameOverride | default $joined | trunc 63 | trimSuffix "-" -}}
{{- end }}

{{- define "dns.account" -}}
{{- .Values.serviceAccount.name | default (.Values.serviceAccount.create | ternary (include "dns.fullname" .) "default") -}}
{{- end }}

{{- define "dns.selector" -}}
app.kubernetes.io/name: {{ .Values.nameOverride | default .Chart.Name | quote }}
app.kubernetes.io/instance: {{ quote .Release.Name }}
{{- if .Values.isClusterService }}
k8s-app: {{ .Values.k8sAppLabelOverride | default .Chart.Name | quote }}
{{- end }}
{{- end }}

{{- define "dns.labels" -}}
{{ include "dns.selector" . }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
helm.sh/chart: {{ .Chart.Name }}-{{ replace "+" "_" .Chart.Version }}
{{- if .Values.isClusterService }}
kubernetes.io/name: CoreDNS
kubernetes.io/cluster-service: "true"
{{- end }}
{{- end }}

{{/* A namespaced object's metadata. Takes: root, and optionally name, labels and annotations. */}}
{{- define "dns.metadata" -}}
{{- $values := .root.Values -}}
name: {{ .name | default (include "dns.fullname" .root) | quote }}
namespace: {{ quote .root.Release.Namespace }}
labels: {{ merge (dict) (.labels | default dict) ($values.customLabels | default dict) (include "dns.labels" .root | fromYaml) | toJson }}
{{- with merge (dict) (.annotations | default dict) ($values.customAnnotations | default dict) }}
annotations: {{ toJson . }}
{{- end }}
{{- end }}

{{/* Maps each server's port to its protocols and its port on the Service. */}}
{{- define "dns.listeners" -}}
{{- $listeners := dict -}}
{{- range .Values.servers -}}
  {{- $key := toString .port -}}
  {{- $listener := get $listeners $key | default (dict "servicePort" (.servicePort | default .port)) -}}
  {{- range .zones -}}
    {{- $plain := eq (.scheme | default "dns://") "dns://" -}}
    {{- if $plain }}{{ $_ := set $listener "UDP" true }}{{ end -}}
    {{- if or .use_tcp (not $plain) }}{{ $_ := set $listener "TCP" true }}{{ end -}}
  {{- end -}}
  {{- if not $listener.TCP }}{{ $_ := set $listener "UDP" true }}{{ end -}}
  {{- $_ := set $listeners $key $listener -}}
{{- end -}}
{{- toJson $listeners -}}
{{- end }}

{{/* As in the official chart, only a server's last zone gets the port. */}}
{{- define "dns.corefile" -}}
{{- range $directive, $settings := .Values.extraConfig }}
{{ list $directive $settings.parameters | compact | join " " }}
{{- end }}
{{- range .Values.servers }}
{{- $zones := list }}
{{- range .zones }}{{ $zones = append $zones (print (.scheme | default "") (.zone | default ".")) }}{{ end }}
{{ join " " $zones | default "." }}{{ with .port }}:{{ . }} {{ end }}{
{{- range .plugins }}
    {{ list .name .parameters | compact | join " " }}
    {{- with .configBlock }} {
      {{- nindent 8 . }}
    }
    {{- end }}
{{- end }}
}
{{- end }}
{{- end }}
