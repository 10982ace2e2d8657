package coredns

import (
	"path"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"fleet/internal/addon/coredns/corefile"
	"fleet/stacks/coredns"
)

const (
	corefileKey = "Corefile"
	// nodeHosts is the key of the ConfigMap in which k3s keeps the nodes' addresses.
	nodeHosts = "NodeHosts"

	configDir    = "/etc/coredns"
	nodeHostsDir = configDir + "/nodes"
)

// keepCorefile restates the Corefile as servers, and keeps the files that it reads in its reach.
func (d *plainDNS) keepCorefile(service *corev1.Service) {
	d.keepFiles()
	blocks, err := corefile.Parse(d.configMap.Data[corefileKey])
	if err != nil || len(blocks) == 0 {
		d.Note("The Corefile doesn't parse, so servers is left to you. Without it the chart's own Corefile replaces this one.")
		return
	}
	var servers []coredns.Server
	imports := map[string]coredns.Directive{}
	for _, block := range blocks {
		switch {
		case len(block.Zones) > 0:
			servers = append(servers, d.serversOf(block, service)...)
		case len(imports) == 0:
			imports[corefile.Import] = coredns.Directive{Parameters: block.Plugins[0].Parameters()}
		default: // the chart writes a key as it stands, and no two may be the same
			imports[corefile.Import+" "+block.Plugins[0].Parameters()] = coredns.Directive{}
		}
	}
	d.Typed.Set("servers", servers)
	d.Typed.Set("extraConfig", imports)
	d.keepProbe("livenessProbe", d.container.LivenessProbe, "health", 8080, blocks)
	d.keepProbe("readinessProbe", d.container.ReadinessProbe, "ready", 8181, blocks)
}

// serversOf returns a server for each port of a block, as the chart's have only one.
func (d *plainDNS) serversOf(block corefile.Server, service *corev1.Service) []coredns.Server {
	var plugins []coredns.Plugin
	for _, plugin := range block.Plugins {
		if plugin.Name == "hosts" && len(plugin.Args) > 0 && plugin.Args[0] == path.Join(d.config.MountPath, nodeHosts) {
			plugin.Args[0] = path.Join(nodeHostsDir, nodeHosts)
		}
		plugins = append(plugins, coredns.Plugin{Name: plugin.Name, Parameters: plugin.Parameters(), ConfigBlock: plugin.Block})
	}
	var servers []coredns.Server
	for _, zone := range block.Zones {
		port := int32(zone.Port)
		if port == 0 {
			d.Note("A variable gives the port of a server block, which the chart can't write. Add that block to servers with a number.")
			continue
		}
		i := slices.IndexFunc(servers, func(s coredns.Server) bool { return *s.Port == port })
		if i < 0 {
			i, servers = len(servers), append(servers, d.exposed(coredns.Server{Port: &port, Plugins: plugins}, service))
		}
		servers[i].Zones = append(servers[i].Zones, coredns.Zone{Scheme: zone.Scheme, Zone: zone.Name})
	}
	return servers
}

// exposed adds the ports by which the Service reaches a server.
func (d *plainDNS) exposed(server coredns.Server, service *corev1.Service) coredns.Server {
	if service == nil {
		return server
	}
	for _, port := range service.Spec.Ports {
		byName := slices.ContainsFunc(d.container.Ports, func(p corev1.ContainerPort) bool {
			return p.Name == port.TargetPort.String() && p.ContainerPort == *server.Port
		})
		if !byName && port.TargetPort.IntVal != *server.Port {
			continue
		}
		if port.Port != *server.Port {
			server.ServicePort = &port.Port
		}
		if port.NodePort != 0 {
			server.NodePort = &port.NodePort
		}
	}
	return server
}

func (d *plainDNS) keepFiles() {
	volumes := slices.DeleteFunc(slices.Clone(d.pod.Volumes), func(v corev1.Volume) bool { return v.Name == d.config.Name })
	mounts := slices.DeleteFunc(slices.Clone(d.container.VolumeMounts), func(m corev1.VolumeMount) bool { return m.Name == d.config.Name })
	var files []coredns.ZoneFile
	for _, key := range d.otherFiles() {
		if key != nodeHosts {
			files = append(files, coredns.ZoneFile{Filename: key, Contents: d.configMap.Data[key]})
			continue
		}
		// The chart mounts only the keys that it writes, and a subPath mount would never see k3s's updates.
		const volume = "node-hosts"
		volumes = append(volumes, corev1.Volume{Name: volume, VolumeSource: corev1.VolumeSource{ConfigMap: &corev1.ConfigMapVolumeSource{
			LocalObjectReference: corev1.LocalObjectReference{Name: d.configMap.Name},
			Items:                []corev1.KeyToPath{{Key: nodeHosts, Path: nodeHosts}},
			Optional:             new(true),
		}}})
		mounts = append(mounts, corev1.VolumeMount{Name: volume, MountPath: nodeHostsDir, ReadOnly: true})
		d.Note("k3s goes on writing NodeHosts, so it is mounted from the live ConfigMap, in " + nodeHostsDir + ".")
	}
	d.Typed.Set("extraVolumes", volumes)
	d.Typed.Set("extraVolumeMounts", mounts)
	// As a typed setting, a file that no plugin seems to serve would be refused.
	d.Raw.Set("zoneFiles", files)
	if len(files) > 0 && path.Clean(d.config.MountPath) != configDir {
		d.Note("The chart mounts zoneFiles in " + configDir + ". Change their paths in servers to match.")
	}
}

// keepProbe turns off a probe that nothing would answer: the chart's always asks one plugin on its usual port.
func (d *plainDNS) keepProbe(setting string, probe *corev1.Probe, name string, port int, blocks []corefile.Server) {
	answered := slices.ContainsFunc(blocks, func(block corefile.Server) bool {
		plugin, ok := block.Plugin(name)
		return ok && (len(plugin.Args) == 0 || strings.HasSuffix(plugin.Args[0], ":"+strconv.Itoa(port)))
	})
	switch {
	case !answered:
		d.Typed.Set(setting+".enabled", false)
		d.Note("The chart's " + setting + " needs the " + name + " plugin on port " + strconv.Itoa(port) + ". Add it to servers, and turn the probe on.")
	case probe != nil:
		d.Typed.Set(setting, coredns.ProbeTimings{
			InitialDelaySeconds: &probe.InitialDelaySeconds, PeriodSeconds: &probe.PeriodSeconds,
			TimeoutSeconds: &probe.TimeoutSeconds, FailureThreshold: &probe.FailureThreshold,
		})
	}
}
