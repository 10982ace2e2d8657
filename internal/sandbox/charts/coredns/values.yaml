# A stand-in: the official chart's main values, with its defaults.
nameOverride: ""
fullnameOverride: ""
k8sAppLabelOverride: ""
isClusterService: true
customLabels: {}
customAnnotations: {}

image: {repository: coredns/coredns, tag: "", pullPolicy: IfNotPresent, pullSecrets: []}
replicaCount: 1
rollingUpdate: {maxUnavailable: 1, maxSurge: 25%}
hpa: {enabled: false, minReplicas: 1, maxReplicas: 2, metrics: []}
deployment: {name: "", annotations: {}, selector: {}, dnsPolicy: Default}
securityContext:
  allowPrivilegeEscalation: false
  capabilities: {add: [NET_BIND_SERVICE], drop: [ALL]}

resources:
  requests: {cpu: 100m, memory: 128Mi}
  limits: {cpu: 100m, memory: 128Mi}
terminationGracePeriodSeconds: 30
priorityClassName: ""
podAnnotations: {}
podLabels: {}
env: []
affinity: {}
nodeSelector: {}
tolerations: []
extraVolumes: []
extraVolumeMounts: []
livenessProbe: {enabled: true, initialDelaySeconds: 60, periodSeconds: 10, timeoutSeconds: 5, failureThreshold: 5, successThreshold: 1}
readinessProbe: {enabled: true, initialDelaySeconds: 30, periodSeconds: 5, timeoutSeconds: 5, failureThreshold: 1, successThreshold: 1}

serviceType: ClusterIP
service: {name: "", annotations: {}, selector: {}}
serviceAccount: {create: false, name: "", annotations: {}}
rbac: {create: true}
clusterRole: {nameOverride: ""}

extraConfig: {}
zoneFiles: []
servers:
  - port: 53
    zones: [{zone: ., use_tcp: true}]
    plugins:
      - {name: errors}
      - {name: health, configBlock: lameduck 10s}
      - {name: ready}
      - name: kubernetes
        parameters: cluster.local in-addr.arpa ip6.arpa
        configBlock: "pods insecure\nfallthrough in-addr.arpa ip6.arpa\nttl 30"
      - {name: prometheus, parameters: "0.0.0.0:9153"}
      - {name: forward, parameters: . /etc/resolv.conf}
      - {name: cache, parameters: 30}
      - {name: loop}
      - {name: reload}
      - {name: loadbalance}
