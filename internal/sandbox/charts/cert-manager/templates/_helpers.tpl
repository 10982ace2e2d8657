{{/* Unless it says otherwise, a helper takes a list: the root, and a component's name. */}}

{{- define "cm.name" -}}
{{- $root := first . -}}
{{- $app := $root.Values.nameOverride | default $root.Chart.Name -}}
{{- $joined := contains $app $root.Release.Name | ternary $root.Release.Name (print $root.Release.Name "-" $app) -}}
{{- $root.Values.fullnameOverride | default $joined }}{{ if ne (last .) "controller" }}-{{ last . }}{{ end -}}
{{- end }}

{{- define "cm.account" -}}
{{- $account := (get (first .).Values (last .) | default (first .).Values).serviceAccount -}}
{{- $account.name | default ($account.create | ternary (include "cm.name" .) "default") -}}
{{- end }}

{{- define "cm.selector" -}}
{{- $root := first . -}}
app.kubernetes.io/name: {{ eq (last .) "controller" | ternary ($root.Values.nameOverride | default $root.Chart.Name) (last .) | quote }}
app.kubernetes.io/instance: {{ quote $root.Release.Name }}
app.kubernetes.io/component: {{ last . }}
{{- end }}

{{- define "cm.labels" -}}
{{- $root := first . -}}
{{- $selector := include "cm.selector" . | fromYaml -}}
{{- merge (dict
      "app" (get $selector "app.kubernetes.io/name")
      "app.kubernetes.io/version" $root.Chart.AppVersion
      "app.kubernetes.io/managed-by" $root.Release.Service
      "helm.sh/chart" (print $root.Chart.Name "-" $root.Chart.Version | replace "+" "_"))
    $selector ($root.Values.global.commonLabels | default dict) | toJson -}}
{{- end }}

{{/* Takes the root and an image's values. */}}
{{- define "cm.image" -}}
{{- $root := first . -}}
{{- $image := last . -}}
{{- $repository := $image.repository | default (list $root.Values.imageRegistry $root.Values.imageNamespace $image.name | compact | join "/") -}}
{{- list $image.registry $repository | compact | join "/" -}}
{{- if or $image.tag (not $image.digest) }}:{{ $image.tag | default $root.Chart.AppVersion }}{{ end -}}
{{- with $image.digest }}@{{ . }}{{ end -}}
{{- end }}

{{- define "cm.args" -}}
{{- $root := first . -}}
{{- $values := $root.Values -}}
{{- if eq (last .) "startupapicheck" }}
- check
- api
- --wait={{ $values.startupapicheck.timeout }}
{{- else }}
- --v={{ $values.global.logLevel }}
{{- end }}
{{- if eq (last .) "controller" }}
- --cluster-resource-namespace={{ $values.clusterResourceNamespace | default "$(POD_NAMESPACE)" }}
- --leader-election-namespace={{ $values.global.leaderElection.namespace }}
- --acme-http01-solver-image={{ include "cm.image" (list $root $values.acmesolver.image) }}
- --max-concurrent-challenges={{ $values.maxConcurrentChallenges }}
{{- with $values.featureGates }}
- --feature-gates={{ . }}
{{- end }}
{{- else if eq (last .) "cainjector" }}
- --leader-election-namespace={{ $values.global.leaderElection.namespace }}
{{- else if eq (last .) "webhook" }}
- --secure-port={{ $values.webhook.securePort }}
{{- end }}
{{- range (get $values (last .) | default $values).extraArgs }}
- {{ toJson . }}
{{- end }}
{{- end }}

{{- define "cm.pod" -}}
{{- $root := first . -}}
{{- $component := last . -}}
{{- $own := get $root.Values $component | default $root.Values -}}
metadata:
  labels: {{ merge (dict) ($own.podLabels | default dict) (include "cm.labels" . | fromJson) | toJson }}
  {{- with $own.podAnnotations }}
  annotations: {{ toJson . }}
  {{- end }}
spec:
  serviceAccountName: {{ include "cm.account" . | quote }}
  {{- if eq $component "startupapicheck" }}
  restartPolicy: OnFailure
  {{- end }}
  {{- if $own.hostNetwork }}
  hostNetwork: true
  dnsPolicy: ClusterFirstWithHostNet
  {{- end }}
  {{- range $field, $value := merge (pick $own "affinity" "nodeSelector" "tolerations") (pick $root.Values.global "priorityClassName" "imagePullSecrets") }}
  {{- if $value }}
  {{ $field }}: {{ toJson $value }}
  {{- end }}
  {{- end }}
  containers:
    - name: {{ $root.Chart.Name }}-{{ $component }}
      image: {{ include "cm.image" (list $root $own.image) | quote }}
      imagePullPolicy: {{ $own.image.pullPolicy }}
      args: {{- include "cm.args" . | trim | nindent 8 }}
      {{- if eq $component "webhook" }}
      ports:
        - {name: https, protocol: TCP, containerPort: {{ $own.securePort }}}
      {{- end }}
      env:
        - {name: POD_NAMESPACE, valueFrom: {fieldRef: {fieldPath: metadata.namespace}}}
        {{- range $own.extraEnv }}
        - {{ toJson . }}
        {{- end }}
        {{- range $proxy := list "http_proxy" "https_proxy" "no_proxy" }}
        {{- with get $own $proxy }}
        - {name: {{ upper $proxy }}, value: {{ quote . }}}
        {{- end }}
        {{- end }}
      {{- with $own.resources }}
      resources: {{ toJson . }}
      {{- end }}
{{- end }}
