// Package store keeps a cluster's record in a Secret, and its holds in annotations on fleet's namespace.
package store

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	applycorev1 "k8s.io/client-go/applyconfigurations/core/v1"

	"fleet/internal/kube"
	"fleet/internal/record"
)

const (
	secretName = "fleet"
	secretKey  = "record"
)

// Load returns the cluster's record, or nil.
func Load(ctx context.Context, c *kube.Client) (*record.Record, error) {
	stored, err := kube.OrNil(c.Typed().CoreV1().Secrets(kube.Namespace).Get(ctx, secretName, metav1.GetOptions{}))
	if err != nil {
		return nil, fmt.Errorf("reading fleet's record: %w", err)
	}
	if stored == nil {
		return nil, nil
	}
	decoded, err := record.Decode(stored.Data[secretKey])
	if errors.Is(err, record.ErrDamaged) {
		err = fmt.Errorf("the Secret %s/%s %w; delete it and run `fleet adopt`", kube.Namespace, secretName, err)
	}
	if err != nil {
		return nil, err
	}
	return &decoded, nil
}

// Save writes the record. The Lease must be held.
func Save(ctx context.Context, c *kube.Client, r record.Record) error {
	data, err := json.Marshal(r)
	if err != nil {
		return err
	}
	secret := applycorev1.Secret(secretName, kube.Namespace).WithData(map[string][]byte{secretKey: data})
	_, err = c.Typed().CoreV1().Secrets(kube.Namespace).Apply(ctx, secret, metav1.ApplyOptions{FieldManager: kube.Manager, Force: true})
	if err != nil {
		return fmt.Errorf("saving fleet's record: %w", err)
	}
	return nil
}

// Delete lets go of the cluster. The Lease must be held.
func Delete(ctx context.Context, c *kube.Client) error {
	if err := c.Typed().CoreV1().Secrets(kube.Namespace).Delete(ctx, secretName, metav1.DeleteOptions{}); err != nil {
		return fmt.Errorf("deleting fleet's record: %w", err)
	}
	return nil
}
