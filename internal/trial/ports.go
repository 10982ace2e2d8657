package trial

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"

	"fleet/internal/kube"
	"fleet/internal/probe"
)

const (
	bridge = "bridge"
	// spreading is how long the nodes get to hear of one write before the next.
	spreading   = time.Second
	followLimit = 10 * time.Second
)

// RenamePorts gives a live Service's ports the names that they are to have, with no gap for its clients. kube-proxy joins a
// port to its endpoints by name, and the EndpointSlices follow a moment after the Service, so a plain rename refuses
// every connection for up to a second. Slices that have both names bridge that. Each goes with its pod, if a kill leaves it.
func RenamePorts(ctx context.Context, c *kube.Client, wanted *corev1.Service) error {
	services, all := c.Typed().CoreV1().Services(wanted.Namespace), c.Typed().DiscoveryV1().EndpointSlices(wanted.Namespace)
	live, err := services.Get(ctx, wanted.Name, metav1.GetOptions{})
	if err != nil {
		return err
	}
	renamed := map[string]string{}
	for i, port := range live.Spec.Ports {
		for _, next := range wanted.Spec.Ports {
			if next.Port == port.Port && (next.Protocol == port.Protocol || next.Protocol == "" && port.Protocol == corev1.ProtocolTCP) && next.Name != port.Name {
				renamed[port.Name], live.Spec.Ports[i].Name = next.Name, next.Name
			}
		}
	}
	if len(renamed) == 0 {
		return nil
	}
	ofController := metav1.ListOptions{LabelSelector: discoveryv1.LabelServiceName + "=" + live.Name + ",!" + Label}
	current, err := all.List(ctx, ofController)
	if err != nil {
		return err
	}
	err = probe.All(bridgesOf(live.Name, current.Items, renamed), func(slice *discoveryv1.EndpointSlice) error {
		_, err := all.Create(ctx, slice, metav1.CreateOptions{FieldManager: kube.Manager})
		return err
	})
	if err == nil {
		time.Sleep(spreading)
		ports, _ := json.Marshal(live.Spec.Ports) // they came as JSON
		_, err = services.Patch(ctx, live.Name, types.MergePatchType, fmt.Appendf(nil, `{"spec": {"ports": %s}}`, ports), metav1.PatchOptions{FieldManager: kube.Manager})
	}
	if err == nil {
		err = probe.Retry(ctx, followLimit, func(ctx context.Context) error {
			if current, err = all.List(ctx, ofController); err == nil && len(bridgesOf(live.Name, current.Items, renamed)) > 0 {
				return errors.New("its EndpointSlices still have the old names")
			}
			return err
		})
		time.Sleep(spreading)
	}
	return errors.Join(err, remove(ctx, c, live.Namespace, Label+"="+bridge))
}

// bridgesOf returns a slice for each pod that has a port under an old name. It has that port under both.
func bridgesOf(service string, current []discoveryv1.EndpointSlice, renamed map[string]string) (bridges []*discoveryv1.EndpointSlice) {
	for _, slice := range current {
		ports := slices.Clone(slice.Ports)
		for _, port := range slice.Ports {
			if name, is := renamed[ptr.Deref(port.Name, "")]; is {
				port.Name = &name
				ports = append(ports, port)
			}
		}
		for _, endpoint := range slice.Endpoints {
			if pod := endpoint.TargetRef; pod != nil && len(ports) > len(slice.Ports) {
				bridges = append(bridges, &discoveryv1.EndpointSlice{
					ObjectMeta: metav1.ObjectMeta{
						GenerateName:    "fleet-" + bridge + "-",
						Labels:          map[string]string{Label: bridge, discoveryv1.LabelServiceName: service, discoveryv1.LabelManagedBy: kube.Manager},
						OwnerReferences: []metav1.OwnerReference{{APIVersion: "v1", Kind: "Pod", Name: pod.Name, UID: pod.UID}},
					},
					AddressType: slice.AddressType, Ports: ports, Endpoints: []discoveryv1.Endpoint{endpoint},
				})
			}
		}
	}
	return bridges
}
