package node

import (
	"strconv"
	"sync"

	"fleet/internal/sandbox/process"
)

// portMap holds the loopback port that stands for each of a container's ports.
type portMap struct {
	mu    sync.Mutex
	ports map[int]*process.Port
}

func (m *portMap) reserve(containerPort int) (int, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.ports == nil {
		m.ports = map[int]*process.Port{}
	}
	if m.ports[containerPort] == nil {
		port, err := process.ReservePort()
		if err != nil {
			return 0, err
		}
		m.ports[containerPort] = port
	}
	return m.ports[containerPort].Number, nil
}

func (m *portMap) address(containerPort int) (string, bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	port, ok := m.ports[containerPort]
	if !ok {
		return "", false
	}
	return port.Address(), true
}

// originals returns the pairs for a strings.Replacer that undoes the mapping.
func (m *portMap) originals() []string {
	m.mu.Lock()
	defer m.mu.Unlock()
	var pairs []string
	for original, port := range m.ports {
		pairs = append(pairs, ":"+strconv.Itoa(port.Number), ":"+strconv.Itoa(original))
	}
	return pairs
}

func (m *portMap) release() {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, port := range m.ports {
		port.Release()
	}
	m.ports = nil
}
