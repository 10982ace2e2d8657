// Package podopts holds the typed settings of pods that the add-ons share.
package podopts

import (
	corev1 "k8s.io/api/core/v1"

	"fleet/internal/addon/translate"
)

// Probe is a probe that can be turned off.
type Probe struct {
	// Whether the container has this probe.
	Enabled      *bool `json:"enabled,omitzero"`
	ProbeTimings `json:",inline"`
}

// ProbeTimings are the parts of a Kubernetes probe. The charts fix the handler, and read only the five numbers.
type ProbeTimings struct {
	// How many failures in a row count as down.
	FailureThreshold *int32 `json:"failureThreshold,omitzero"`
	// Seconds from the container's start to the first check.
	InitialDelaySeconds *int32 `json:"initialDelaySeconds,omitzero"`
	// Seconds between checks.
	PeriodSeconds *int32 `json:"periodSeconds,omitzero"`
	// How many successes in a row count as up again.
	SuccessThreshold *int32 `json:"successThreshold,omitzero"`
	// Seconds to wait for an answer.
	TimeoutSeconds *int32 `json:"timeoutSeconds,omitzero"`

	// Refused: the chart fixes the handler.
	Exec *corev1.ExecAction `json:"exec,omitzero"`
	// Refused: the chart fixes the handler.
	GRPC *corev1.GRPCAction `json:"grpc,omitzero"`
	// Refused: the chart fixes the handler.
	HTTPGet *corev1.HTTPGetAction `json:"httpGet,omitzero"`
	// Refused: the chart fixes the handler.
	TCPSocket *corev1.TCPSocketAction `json:"tcpSocket,omitzero"`
	// Refused: the chart doesn't read it.
	TerminationGracePeriodSeconds *int64 `json:"terminationGracePeriodSeconds,omitzero"`
}

// PullSecret is the name of a Secret with registry credentials, written as text or as {name: text}.
type PullSecret string

// UnmarshalJSON takes both forms.
func (s *PullSecret) UnmarshalJSON(data []byte) error {
	var reference corev1.LocalObjectReference
	err := translate.Either(data, '{', &reference, &reference.Name, "a Secret's name, or {name: ...}")
	*s = PullSecret(reference.Name)
	return err
}

// Forms lists the types that a PullSecret may be written as.
func (PullSecret) Forms() []any { return []any{"", corev1.LocalObjectReference{}} }
