package cluster

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
)

// helmsAccount says where the failure of a release is kept whole.
const helmsAccount = "run `helm history` on the release"

// engineLog collects what one engine process prints. The engine passes on the
// words of Helm, charts and admission webhooks, so its errors and its log are both quoted.
type engineLog struct {
	bytes.Buffer
	cluster *Cluster
}

func (c *Cluster) newLog() *engineLog { return &engineLog{cluster: c} }

// quote makes safe the error of a write to one add-on, so that one add-on's secrets don't cost another the text of its failure.
func (l *engineLog) quote(addon string, err error) error {
	return l.cluster.secrets.QuoteError(addon, err, helmsAccount)
}

// end keeps the log where the user asked for that, and makes safe the error with which the engine ended.
func (l *engineLog) end(err error) error {
	c, text := l.cluster, l.String()
	for _, a := range c.addons {
		if c.secrets.Entrusted(a.Kind.Key) {
			if err = l.quote(a.Kind.Key, err); c.LogDir != "" {
				text = c.secrets.Quote(a.Kind.Key, text, helmsAccount)
			}
			break
		}
	}
	if c.LogDir != "" {
		if logErr := appendTo(filepath.Join(c.LogDir, c.config.Name+".log"), c.secrets.Redact(text)); logErr != nil {
			c.Warn("keeping the engine's log: " + logErr.Error())
		}
	}
	return err
}

func appendTo(path, text string) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	file, err := os.OpenFile(path, os.O_APPEND|os.O_CREATE|os.O_WRONLY, 0o600)
	if err != nil {
		return err
	}
	_, err = file.WriteString(text)
	return errors.Join(err, file.Close())
}
