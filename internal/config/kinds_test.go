package config

import (
	"reflect"

	certmanagervalues "fleet/internal/addon/certmanager/chartvalues"
	corednsvalues "fleet/internal/addon/coredns/chartvalues"
	"fleet/internal/addon/spec"
	"fleet/stacks/certmanager"
	"fleet/stacks/coredns"
)

// kinds are the built-in add-ons. Their own packages import this one, by way of kube.
var kinds = spec.Kinds{corednsvalues.Kind(reflect.TypeFor[coredns.Settings]()), certmanagervalues.Kind(reflect.TypeFor[certmanager.Settings]())}
