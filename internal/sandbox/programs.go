package sandbox

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

const (
	etcdProgram        = "etcd"
	apiServerProgram   = "kube-apiserver"
	controllersProgram = "kube-controller-manager"
	coreDNSProgram     = "coredns"
)

// findPrograms returns the absolute path of each server that the sandbox will run.
func findPrograms(bare bool) (map[string]string, error) {
	names := []string{etcdProgram, apiServerProgram}
	if !bare {
		names = append(names, controllersProgram, coreDNSProgram)
	}
	cwd, err := os.Getwd()
	if err != nil {
		return nil, err
	}
	paths := map[string]string{}
	var missing []string
	for _, name := range names {
		path, err := findProgram(cwd, name)
		if err != nil {
			missing = append(missing, name)
		}
		paths[name] = path
	}
	if len(missing) > 0 {
		return nil, fmt.Errorf("the sandbox can't find %s in $FLEET_SANDBOX_BIN, .tools/bin or PATH: "+
			"run `make servers` in fleet's source, or install conda-forge's kubernetes-server and etcd, and a release of CoreDNS 1.13 or later", strings.Join(missing, ", "))
	}
	return paths, nil
}

func findProgram(cwd, name string) (string, error) {
	var candidates []string
	if dir := os.Getenv("FLEET_SANDBOX_BIN"); dir != "" {
		candidates = append(candidates, dir+"/"+name)
	}
	for dir, last := cwd, ""; dir != last; dir, last = filepath.Dir(dir), dir {
		candidates = append(candidates, filepath.Join(dir, ".tools", "bin", name))
	}
	for _, candidate := range append(candidates, name) {
		if path, err := exec.LookPath(candidate); err == nil {
			return filepath.Abs(path)
		}
	}
	return "", exec.ErrNotFound
}
