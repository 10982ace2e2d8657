package config

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"net/url"
	"reflect"
	"slices"
	"strings"

	"fleet/internal/addon/spec"
	"fleet/internal/secret"
)

// connection fills in and checks the way in to a cluster.
func (l *loader) connection(n *node, s *scope) Connection {
	keys := shapeOf(reflect.TypeFor[Access]()).keys
	var access Access
	d := l.decoder(s)
	d.read(n.keeping(func(key string) bool { return slices.Contains(keys, key) }), &access, place{key: "clusters"})
	l.collect(s.cluster.Name, d.problems)
	l.keptTotal += d.spent

	c := Connection{Context: access.Context}
	if access.Kubeconfig != "" {
		c.Kubeconfig = l.absolute(access.Kubeconfig, n.originOf("kubeconfig"))
	}
	if auth := access.Authentication; auth != nil {
		c.ServiceAccount, c.UsernamePassword, c.OIDC = auth.ServiceAccount, auth.UsernamePassword, auth.OIDC
		c.DelegateSelectors = auth.DelegateSelectors
	}
	valid := shapeOf(reflect.TypeFor[ClusterEntry]()).keys
	switch {
	case len(d.problems) > 0:
		return Connection{}
	case access.Authentication != nil && c.Context != "":
		l.add(n.originOf("authentication"), "a cluster has a context or an authentication, not both; remove one")
	case access.Authentication != nil && c.Kubeconfig != "":
		l.add(n.originOf("kubeconfig"), "kubeconfig goes with a context, and has no effect on an authentication; remove it")
	case access.Authentication != nil:
		l.checkAuthentication(c, n.get("authentication"))
	case c.Context == "" && (n.get("context") != nil || n.lacks("context", valid) && n.lacks("authentication", valid)):
		l.add(n.originOf("context"), "cluster %q needs a context or an authentication; fleet never falls back to the current context", s.cluster.Name)
	}
	return c
}

func (l *loader) checkAuthentication(c Connection, n *node) {
	var methods []string
	checkURL := func(address secret.Text, path ...string) {
		if text, known := address.Literal(); known {
			if err := CheckCredentialURL(text); err != nil {
				l.add(n.originOf(path...), "%s: %v", path[len(path)-1], err)
			}
		}
	}
	if c.ServiceAccount != nil {
		methods = append(methods, "serviceAccount")
		checkURL(c.ServiceAccount.MasterURL, "serviceAccount", "masterUrl")
	}
	if c.UsernamePassword != nil {
		methods = append(methods, "usernamePassword")
		checkURL(c.UsernamePassword.MasterURL, "usernamePassword", "masterUrl")
	}
	if oidc := c.OIDC; oidc != nil {
		methods = append(methods, "oidc")
		checkURL(oidc.MasterURL, "oidc", "masterUrl")
		checkURL(oidc.IdentityProviderURL, "oidc", "identityProviderUrl")
		if oidc.Username.IsZero() != oidc.Password.IsZero() || oidc.Username.IsZero() && oidc.ClientSecret.IsZero() {
			l.add(n.originOf("oidc"), "oidc: give a username and a password, or neither of them and a clientSecret")
		}
	}
	if len(c.DelegateSelectors) > 0 {
		methods = append(methods, "delegateSelectors")
		if slices.Contains(c.DelegateSelectors, "") {
			l.add(n.originOf("delegateSelectors"), "delegateSelectors: a tag can't be empty")
		}
	}
	switch {
	case len(methods) == 0:
		l.add(n.origin(), "authentication: give one of serviceAccount, usernamePassword, oidc and delegateSelectors")
	case len(methods) > 1:
		l.add(n.origin(), "authentication: give exactly one method, not %s", strings.Join(methods, " and "))
	}
}

// CheckCredentialURL refuses an address that credentials must not be sent to. Load
// checks the literal ones; one from a secret reference is the caller's to check.
// The error never quotes the address.
func CheckCredentialURL(address string) error {
	u, err := url.Parse(address)
	switch {
	case err != nil || u.Hostname() == "" || u.Scheme != "https" && u.Scheme != "http":
		return errors.New("want an address that starts with https://")
	case u.User != nil:
		return errors.New("a login in the address would show in messages; give it under its own keys")
	case u.Scheme == "http" && u.Hostname() != "localhost" && !net.ParseIP(u.Hostname()).IsLoopback():
		return errors.New("http:// would send the credentials in the clear; use https://")
	}
	return nil
}

func checkChartAddress(address string, sendsLogin bool) error {
	if rest, ok := strings.CutPrefix(address, "oci://"); ok {
		address = "https://" + rest
	}
	if rest, ok := strings.CutPrefix(address, "http://"); ok && !sendsLogin {
		address = "https://" + rest
	}
	return CheckCredentialURL(address)
}

// destination is equal for connections that are sure to lead to one cluster. It also says what they share.
func (c Connection) destination() (key, shared string) {
	var server secret.Text
	switch {
	case c.Context != "":
		return fmt.Sprintf("context %q %q", c.Kubeconfig, c.Context), "context and kubeconfig"
	case len(c.DelegateSelectors) > 0:
		return fmt.Sprintf("delegate %q", slices.Compact(slices.Sorted(slices.Values(c.DelegateSelectors)))), "delegateSelectors"
	case c.ServiceAccount != nil:
		server = c.ServiceAccount.MasterURL
	case c.UsernamePassword != nil:
		server = c.UsernamePassword.MasterURL
	case c.OIDC != nil:
		server = c.OIDC.MasterURL
	default:
		return "", ""
	}
	if text, known := server.Literal(); known {
		if u, err := url.Parse(text); err == nil {
			return fmt.Sprintf("server %q %s %q", strings.ToLower(u.Hostname()), cmp.Or(u.Port(), "443"), strings.TrimRight(u.Path, "/")), "masterUrl"
		}
	}
	return server.Key(), "masterUrl"
}

// applyUsageScopes marks the add-ons that the cluster's credentials may not be used for.
func (l *loader) applyUsageScopes(c *Cluster, production bool, scopes []UsageScope, n *node) {
	before := len(l.clusters)
	var allowed []*spec.Kind
	for i, scope := range scopes {
		at := n.item(i)
		covered := l.kinds
		if kind, ok := l.kinds.Named(scope.Application); ok {
			covered = []*spec.Kind{kind}
		} else if scope.Application != "" {
			l.add(at.originOf("application"), "application: unknown add-on %q%s", scope.Application, hint(scope.Application, l.kinds.Keys()))
		}
		switch {
		case at.get("environment").isSet() == at.get("environmentFilterType").isSet():
			l.add(at.origin(), "usageScopes: give exactly one of environment and environmentFilterType")
		case scope.Environment != "" && l.declaresEnvironments && l.environments[scope.Environment] == nil:
			l.add(at.originOf("environment"), "environment: unknown environment %q%s", scope.Environment, hint(scope.Environment, l.environmentNames()))
		case scope.Environment == "" && (scope.EnvironmentFilterType == "PRODUCTION_ENVIRONMENTS") == production,
			scope.Environment != "" && scope.Environment == c.Env:
			allowed = append(allowed, covered...)
		}
	}
	if len(scopes) == 0 || len(l.clusters) > before {
		return
	}
	if len(allowed) == 0 {
		l.add(n.origin(), "usageScopes: none covers the environment %q, which cluster %q is in; add one that does, or move the cluster", c.Env, c.Name)
	}
	for _, a := range c.Addons {
		if !slices.Contains(allowed, a.Kind) {
			a.OutOfScope = fmt.Sprintf("outside the cluster's usageScopes (%s)", n.origin())
		}
		a.Needs = slices.DeleteFunc(a.Needs, func(needed *Addon) bool { return needed.OutOfScope != "" })
	}
}
