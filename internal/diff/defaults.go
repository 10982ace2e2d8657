package diff

import (
	"fmt"
	"slices"
)

// serverDefaults are the values that an API server fills in, by field name. It
// credits them to whoever wrote the object, so managedFields can't tell them from edits.
// One that is missing here counts as drift only if somebody other than fleet is credited with it.
var serverDefaults = map[string][]string{
	// Workloads
	"progressDeadlineSeconds": {"600"}, "revisionHistoryLimit": {"10"}, "maxSurge": {"25%", "0"}, "maxUnavailable": {"25%", "1"},
	"type": {"RollingUpdate", "ClusterIP", "Opaque", ""}, "minReplicas": {"1"},
	// Pods
	"dnsPolicy": {"ClusterFirst"}, "restartPolicy": {"Always"}, "schedulerName": {"default-scheduler"},
	"terminationGracePeriodSeconds": {"30"}, "securityContext": {"map[]"}, "resources": {"map[]"}, "metadata": {"map[]"},
	"imagePullPolicy": {"IfNotPresent", "Always"}, "terminationMessagePath": {"/dev/termination-log"}, "terminationMessagePolicy": {"File"},
	"scheme": {"HTTP"}, "path": {"/"}, "service": {""}, "periodSeconds": {"10"}, "successThreshold": {"1"}, "failureThreshold": {"3"},
	"timeoutSeconds": {"1", "10"}, "defaultMode": {"420"}, "apiVersion": {"v1"}, "divisor": {"0"}, "expirationSeconds": {"3600"},
	// Services
	"protocol": {"TCP"}, "sessionAffinity": {"None"}, "internalTrafficPolicy": {"Cluster"}, "externalTrafficPolicy": {"Cluster"},
	"allocateLoadBalancerNodePorts": {"true"}, "ipFamilyPolicy": {"SingleStack"},
	// Webhooks, RBAC and CRDs
	"matchPolicy": {"Equivalent"}, "failurePolicy": {"Fail"}, "reinvocationPolicy": {"Never"}, "scope": {"*"}, "port": {"443"},
	"namespaceSelector": {"map[]"}, "objectSelector": {"map[]"}, "apiGroup": {"rbac.authorization.k8s.io", ""}, "strategy": {"None"},
}

// derived are the fields that an API server allocates, or works out from others.
var derived = []string{
	"clusterIP", "clusterIPs", "ipFamilies", "nodePort", "healthCheckNodePort",
	"serviceAccount", "listKind", "singular", "policyTypes",
}

// RemovesDefault tells whether the edit only removes what an API server puts back.
func (e Edit) RemovesDefault() bool { return e.To == nil && isServerDefault(e.Path, e.From) }

func isServerDefault(path Path, value any) bool {
	if slices.Contains([]string{"data", "binaryData", "nodeSelector", "selector", "matchLabels"}, path.back(1)) {
		return false // users' own keys
	}
	return slices.Contains(derived, path.back(0)) || slices.Contains(serverDefaults[path.back(0)], fmt.Sprint(value))
}
