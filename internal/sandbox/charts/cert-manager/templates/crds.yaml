{{- if and .Values.installCRDs .Values.crds.enabled }}
{{- fail "set crds.enabled or the deprecated installCRDs, not both" }}
{{- end }}
{{- if or .Values.installCRDs .Values.crds.enabled }}
{{- range $kind := list "Certificate" "Issuer" "ClusterIssuer" }}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: {{ lower $kind }}s.cert-manager.io
  labels: {{ set (include "cm.labels" (list $ "controller") | fromJson) "app.kubernetes.io/component" "crds" | toJson }}
  {{- if $.Values.crds.keep }}
  annotations: {helm.sh/resource-policy: keep}
  {{- end }}
spec:
  group: cert-manager.io
  scope: {{ eq $kind "ClusterIssuer" | ternary "Cluster" "Namespaced" }}
  names: {kind: {{ $kind }}, listKind: {{ $kind }}List, singular: {{ lower $kind }}, plural: {{ lower $kind }}s, categories: [cert-manager]}
  versions:
    - name: v1
      served: true
      storage: true
      subresources: {status: {}}
      additionalPrinterColumns:
        - {name: Ready, type: string, jsonPath: '.status.conditions[?(@.type=="Ready")].status'}
      schema:
        openAPIV3Schema:
          type: object
          properties:
            apiVersion: {type: string}
            kind: {type: string}
            metadata: {type: object}
            spec:
              type: object
              {{- if eq $kind "Certificate" }}
              required: [issuerRef, secretName]
              properties:
                secretName: {type: string}
                commonName: {type: string}
                dnsNames: {type: array, items: {type: string}}
                ipAddresses: {type: array, items: {type: string}}
                duration: {type: string}
                renewBefore: {type: string}
                isCA: {type: boolean}
                usages: {type: array, items: {type: string}}
                privateKey: {type: object, x-kubernetes-preserve-unknown-fields: true}
                secretTemplate: {type: object, x-kubernetes-preserve-unknown-fields: true}
                issuerRef:
                  type: object
                  required: [name]
                  properties: {name: {type: string}, kind: {type: string}, group: {type: string}}
              {{- else }}
              properties:
                selfSigned: {type: object}
                ca:
                  type: object
                  required: [secretName]
                  properties: {secretName: {type: string}}
                acme:
                  type: object
                  required: [server, privateKeySecretRef]
                  properties:
                    server: {type: string}
                    email: {type: string}
                    preferredChain: {type: string}
                    privateKeySecretRef:
                      type: object
                      required: [name]
                      properties: {name: {type: string}, key: {type: string}}
                    solvers: {type: array, items: {type: object, x-kubernetes-preserve-unknown-fields: true}}
              {{- end }}
            status:
              type: object
              properties:
                {{- if eq $kind "Certificate" }}
                notAfter: {type: string, format: date-time}
                {{- end }}
                conditions:
                  type: array
                  items:
                    type: object
                    required: [type, status]
                    properties:
                      type: {type: string}
                      status: {type: string, enum: ["True", "False", Unknown]}
                      reason: {type: string}
                      message: {type: string}
                      observedGeneration: {type: integer, format: int64}
                      lastTransitionTime: {type: string, format: date-time}
{{- end }}
{{- end }}
