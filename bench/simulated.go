package main

import (
	"bytes"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync/atomic"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"fleet/internal/kube"
	"fleet/internal/memo"
)

// simulated times an unchanged run on more clusters than fit on one machine. One real
// cluster is installed, and a server replays its answers under each name.
func (b *bench) simulated() error {
	servers, original, err := b.clusters(1)
	if err != nil {
		return err
	}
	defer servers.Stop()
	if err := original.change(0); err != nil {
		return err
	}
	if _, err := original.time("1 changed", "fleet", "up"); err != nil {
		return err
	}
	replayer, err := b.newReplay(servers.Clusters[0].Config, original.clusters[0])
	if err != nil {
		return err
	}
	server := httptest.NewUnstartedServer(replayer)
	server.EnableHTTP2 = true
	server.StartTLS()
	defer server.Close()

	var rows [][]string
	for _, count := range []int{100, 1000, 3000} {
		p, err := b.newProject(count)
		if err == nil {
			err = p.imitate(original, server)
		}
		if err != nil {
			return err
		}
		replayer.requests.Store(0)
		result, err := p.median(0, fmt.Sprintf("%d unchanged", count), "fleet", "up")
		if err != nil {
			return err
		}
		rows = append(rows, []string{strconv.Itoa(count), result.withMemory(), strconv.Itoa(int(replayer.requests.Load()) / count / b.runs)})
	}
	printTable([]string{"simulated clusters", "`up`, nothing changed", "requests a cluster"}, rows)
	return nil
}

// imitate gives each cluster a copy of the original's stack, and an address at the server.
func (p *project) imitate(original *project, server *httptest.Server) error {
	const stacks = "state/.pulumi/stacks/bench"
	name := original.clusters[0]
	stack, err := os.ReadFile(filepath.Join(original.dir, stacks, name+".json"))
	if err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Join(p.dir, stacks), 0o700); err != nil {
		return err
	}
	kubeconfig := clientcmdapi.NewConfig()
	authority := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})
	for _, cluster := range p.clusters {
		kubeconfig.Clusters[cluster] = &clientcmdapi.Cluster{Server: server.URL + "/" + cluster, CertificateAuthorityData: authority}
		kubeconfig.Contexts[cluster] = &clientcmdapi.Context{Cluster: cluster}
		renamed := strings.NewReplacer(":"+name+":", ":"+cluster+":", "bench-"+name, "bench-"+cluster).Replace(string(stack))
		if err := os.WriteFile(filepath.Join(p.dir, stacks, cluster+".json"), []byte(renamed), 0o600); err != nil {
			return err
		}
	}
	p.kubeconfig = filepath.Join(p.dir, "kubeconfig")
	return clientcmd.WriteToFile(*kubeconfig, p.kubeconfig)
}

// replay answers /CLUSTER/PATH as the real cluster first answered /PATH, but for the name in the record.
type replay struct {
	host     string
	web      *http.Client
	answers  *memo.Cache[string, answer]
	record   func(cluster string) ([]byte, error)
	requests atomic.Int64
}

type answer struct {
	status      int
	contentType string
	body        []byte
}

func (b *bench) newReplay(config *rest.Config, name string) (*replay, error) {
	web, err := rest.HTTPClientFor(config)
	if err != nil {
		return nil, err
	}
	client, err := kube.New(config)
	if err != nil {
		return nil, err
	}
	record, err := client.Typed().CoreV1().Secrets(kube.Namespace).Get(b.ctx, "fleet", metav1.GetOptions{})
	if err != nil {
		return nil, err
	}
	return &replay{host: config.Host, web: web, answers: memo.New[string, answer](0), record: func(cluster string) ([]byte, error) {
		renamed := record.DeepCopy()
		renamed.Kind, renamed.APIVersion = "Secret", "v1"
		renamed.Data["record"] = bytes.Replace(renamed.Data["record"], []byte(strconv.Quote(name)), []byte(strconv.Quote(cluster)), 1)
		return json.Marshal(renamed)
	}}, nil
}

func (s *replay) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	s.requests.Add(1)
	cluster, path, _ := strings.Cut(strings.TrimPrefix(r.URL.RequestURI(), "/"), "/")
	reply, err := s.answers.Get(path+r.Header.Get("Accept"), func() (answer, error) { return s.ask(r, path) })
	if strings.HasSuffix(path, "/secrets/fleet") {
		reply.contentType = "application/json"
		reply.body, err = s.record(cluster)
	}
	if err != nil || r.Method != http.MethodGet {
		http.Error(w, fmt.Sprint("a simulated cluster can only be read: ", err), http.StatusBadRequest)
		return
	}
	w.Header().Set("Content-Type", reply.contentType)
	w.WriteHeader(reply.status)
	_, _ = w.Write(reply.body)
}

func (s *replay) ask(r *http.Request, path string) (answer, error) {
	request, err := http.NewRequestWithContext(r.Context(), http.MethodGet, s.host+"/"+path, nil)
	if err != nil {
		return answer{}, err
	}
	request.Header.Set("Accept", r.Header.Get("Accept"))
	response, err := s.web.Do(request)
	if err != nil {
		return answer{}, err
	}
	defer func() { _ = response.Body.Close() }()
	body, err := io.ReadAll(response.Body)
	return answer{response.StatusCode, response.Header.Get("Content-Type"), body}, err
}
