package survey

import (
	"context"
	"errors"

	"fleet/internal/kube"
)

// Starter writes a first fleet.yaml from the contexts of the user's kubeconfig.
func Starter(ctx context.Context, connector *kube.Connector, name string, offline bool) (file []byte, notes []string, err error) {
	return nil, nil, errors.ErrUnsupported
}
