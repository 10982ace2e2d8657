# Reconciles the whole fleet from one cluster, in four pods. Its RBAC is ../rbac/write.yaml:
# apply that here and in every other cluster, and then
#
#   kubectl -n fleet-system create configmap fleet-file --from-file=fleet.yaml
#   kubectl -n fleet-system create secret generic fleet-kubeconfig --from-file=kubeconfig
#   kubectl -n fleet-system create secret generic fleet-state --from-env-file=state.env
#
# state.env has FLEET_STATE_BACKEND, PULUMI_CONFIG_PASSPHRASE and the bucket's credentials.
# This cluster's own context needs no stored token: give its user
# `tokenFile: /var/run/secrets/kubernetes.io/serviceaccount/token`.
apiVersion: batch/v1
kind: CronJob
metadata: {name: fleet-reconcile, namespace: fleet-system}
spec:
  schedule: "7,37 * * * *"
  concurrencyPolicy: Forbid
  jobTemplate:
    spec:
      completionMode: Indexed
      completions: &shards 4 # also in the command below
      parallelism: *shards
      backoffLimitPerIndex: 0 # a failed shard neither stops the others nor runs again before its time
      activeDeadlineSeconds: 3600
      template:
        spec:
          serviceAccountName: fleet-write
          restartPolicy: Never
          terminationGracePeriodSeconds: 600 # clusters in mid-change finish
          dnsPolicy: Default # the node's resolver, so that fleet can repair this cluster's DNS
          securityContext:
            runAsNonRoot: true
            runAsUser: 65532
            fsGroup: 65532
            seccompProfile: {type: RuntimeDefault}
          containers:
            - name: fleet
              image: registry.example.com/fleet:latest # built from fleet's Dockerfile
              command: [sh, -c]
              # Kubernetes counts from 0 and --shard from 1. It also reads $$ as $.
              args:
                - exec fleet reconcile --file /fleet/fleet.yaml --shard "$$((JOB_COMPLETION_INDEX + 1))/4"
              env:
                - {name: KUBECONFIG, value: /credentials/kubeconfig}
                - {name: HOME, value: /tmp}
              envFrom:
                - secretRef: {name: fleet-state}
              resources:
                requests: {cpu: "1", memory: 2Gi}
              securityContext:
                allowPrivilegeEscalation: false
                readOnlyRootFilesystem: true
                capabilities: {drop: [ALL]}
              volumeMounts:
                - {name: file, mountPath: /fleet, readOnly: true}
                - {name: kubeconfig, mountPath: /credentials, readOnly: true}
                - {name: tmp, mountPath: /tmp}
          volumes:
            - {name: file, configMap: {name: fleet-file}}
            - {name: kubeconfig, secret: {secretName: fleet-kubeconfig, defaultMode: 0440}}
            - {name: tmp, emptyDir: {}}
