package translate

import (
	"bytes"
	"encoding/json"
	"fmt"

	corev1 "k8s.io/api/core/v1"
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
	err := Either(data, '{', &reference, &reference.Name, "a Secret's name, or {name: ...}")
	*s = PullSecret(reference.Name)
	return err
}

// Forms lists the types that a PullSecret may be written as.
func (PullSecret) Forms() []any { return []any{"", corev1.LocalObjectReference{}} }

// Either strictly decodes a value that has two forms: into first when its JSON
// opens with that character, else into second.
func Either(data []byte, opens byte, first, second any, want string) error {
	if bytes.HasPrefix(data, []byte{opens}) {
		return Strictly(data, first, want)
	}
	return Strictly(data, second, want)
}

// Strictly decodes JSON that has no unknown fields. An error starts with what was wanted.
func Strictly(data []byte, target any, want string) error {
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(target); err != nil {
		return fmt.Errorf("want %s: %w", want, err)
	}
	return nil
}
