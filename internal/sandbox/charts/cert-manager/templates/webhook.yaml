{{- $it := list . "webhook" }}
{{- $name := include "cm.name" $it -}}
apiVersion: v1
kind: Service
metadata:
  name: {{ $name }}
  namespace: {{ quote .Release.Namespace }}
  labels: {{ include "cm.labels" $it }}
spec:
  type: ClusterIP
  selector: {{- include "cm.selector" $it | nindent 4 }}
  ports:
    - {name: https, protocol: TCP, port: 443, targetPort: https}
{{- range $kind, $path := dict "Mutating" "/mutate" "Validating" "/validate" }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: {{ $kind }}WebhookConfiguration
metadata:
  name: {{ $name }}
  labels: {{ include "cm.labels" $it }}
  annotations:
    cert-manager.io/inject-ca-from-secret: {{ $.Release.Namespace }}/{{ $name }}-ca
webhooks:
  - name: webhook.cert-manager.io
    clientConfig:
      service: {name: {{ $name }}, namespace: {{ quote $.Release.Namespace }}, path: {{ $path }}}
    admissionReviewVersions: [v1]
    failurePolicy: Fail
    sideEffects: None
    timeoutSeconds: {{ $.Values.webhook.timeoutSeconds }}
    {{- if eq $kind "Mutating" }}
    rules:
      - {apiGroups: [cert-manager.io], apiVersions: [v1], operations: [CREATE], resources: [certificaterequests]}
    {{- else }}
    rules:
      - {apiGroups: [cert-manager.io, acme.cert-manager.io], apiVersions: [v1], operations: [CREATE, UPDATE], resources: ["*/*"]}
    namespaceSelector:
      matchExpressions:
        - {key: cert-manager.io/disable-validation, operator: NotIn, values: ["true"]}
    {{- end }}
{{- end }}
