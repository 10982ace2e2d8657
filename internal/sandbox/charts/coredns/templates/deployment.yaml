{{- $deployment := .Values.deployment -}}
{{- $tag := .Values.image.tag | default .Chart.AppVersion | toString -}}
{{- $version := dict "app.kubernetes.io/version" ($tag | replace "@" "_" | replace ":" "-" | trunc 63) -}}
{{- $selector := include "dns.selector" . | fromYaml -}}
{{- $listeners := include "dns.listeners" . | fromJson -}}
{{- range .Values.servers }}
  {{- range .plugins }}
    {{- if eq .name "prometheus" }}
      {{- $_ := set $listeners (toString .parameters | splitList ":" | last) (dict "TCP" true) }}
    {{- end }}
  {{- end }}
{{- end -}}
apiVersion: apps/v1
kind: Deployment
metadata: {{- include "dns.metadata" (dict "root" . "name" $deployment.name "labels" $version "annotations" $deployment.annotations) | nindent 2 }}
spec:
  {{- if not .Values.hpa.enabled }}
  replicas: {{ .Values.replicaCount }}
  {{- end }}
  strategy: {type: RollingUpdate, rollingUpdate: {{ toJson .Values.rollingUpdate }}}
  selector: {{ $deployment.selector | default (dict "matchLabels" $selector) | toJson }}
  template:
    metadata:
      labels: {{ merge (dict) (.Values.podLabels | default dict) (.Values.customLabels | default dict) $selector | toJson }}
      annotations:
        checksum/config: {{ include (print .Template.BasePath "/configmap.yaml") . | sha256sum | quote }}
        {{- range $key, $value := .Values.podAnnotations }}
        {{ quote $key }}: {{ toJson $value }}
        {{- end }}
    spec:
      serviceAccountName: {{ include "dns.account" . | quote }}
      {{- if .Values.isClusterService }}
      dnsPolicy: {{ $deployment.dnsPolicy }}
      {{- end }}
      {{- range $field := list "terminationGracePeriodSeconds" "priorityClassName" "affinity" "nodeSelector" "tolerations" }}
      {{- with get $.Values $field }}
      {{ $field }}: {{ toJson . }}
      {{- end }}
      {{- end }}
      {{- with .Values.image.pullSecrets }}
      imagePullSecrets: {{ toJson . }}
      {{- end }}
      containers:
        - name: coredns
          image: {{ print .Values.image.repository ":" $tag | quote }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          args: [-conf, /etc/coredns/Corefile]
          {{- with .Values.env }}
          env: {{ toJson . }}
          {{- end }}
          securityContext: {{ .Values.securityContext | default dict | toJson }}
          resources: {{ .Values.resources | default dict | toJson }}
          ports:
            {{- range $port, $listener := $listeners }}
            {{- range list "UDP" "TCP" }}
            {{- if get $listener . }}
            - {name: {{ lower . }}-{{ $port }}, protocol: {{ . }}, containerPort: {{ int $port }}}
            {{- end }}
            {{- end }}
            {{- end }}
          {{- range $field, $get := dict "livenessProbe" (dict "path" "/health" "port" 8080) "readinessProbe" (dict "path" "/ready" "port" 8181) }}
          {{- $probe := get $.Values $field }}
          {{- if $probe.enabled }}
          {{ $field }}: {{ set (omit $probe "enabled") "httpGet" (set $get "scheme" "HTTP") | toJson }}
          {{- end }}
          {{- end }}
          volumeMounts:
            - {name: config-volume, mountPath: /etc/coredns}
            {{- range .Values.extraVolumeMounts }}
            - {{ toJson . }}
            {{- end }}
      volumes:
        - name: config-volume
          configMap:
            name: {{ include "dns.fullname" . | quote }}
            items:
              - {key: Corefile, path: Corefile}
              {{- range .Values.zoneFiles }}
              - {key: {{ quote .filename }}, path: {{ quote .filename }}}
              {{- end }}
        {{- range .Values.extraVolumes }}
        - {{ toJson . }}
        {{- end }}
