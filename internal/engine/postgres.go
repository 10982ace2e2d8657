package engine

import (
	"cmp"
	"context"
	"database/sql"
	"database/sql/driver"
	"encoding/json"
	"errors"
	"io"
	"io/fs"
	"net"
	"net/url"
	"slices"
	"strings"

	"github.com/lib/pq"
	"github.com/pulumi/pulumi/pkg/v3/backend/diy/postgres"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/util/retry"
)

// table is a postgres:// backend, in the format of Pulumi's driver. Fleet doesn't read through that driver: it
// creates its table on opening, which a read-only account can't, lists only the first 1,000 keys,
// takes a _ in a stack's name for a wildcard, and fails to delete a key that is missing.
type table struct {
	db *sql.DB
	at url.URL
	// name goes into statements unquoted, as it does in Pulumi's.
	name, prefix string
}

// row is the data column. JSON has the bytes in base64.
type row struct {
	Data []byte `json:"data"`
}

func openTable(at *url.URL) (store, error) {
	query, server := at.Query(), *at
	name := cmp.Or(query.Get("table"), "pulumi_state")
	query.Del("table")
	server.RawQuery = query.Encode()
	db, err := sql.Open("postgres", server.String())
	if err != nil {
		return nil, err
	}
	const connections = 4 // many clusters are read at once, and a server allows few connections
	db.SetMaxOpenConns(connections)
	db.SetMaxIdleConns(connections)
	return &table{db, *at, name, keyPrefix(at)}, nil
}

// try repeats a statement while the server restarts or has no room. A missing table or row is fs.ErrNotExist.
func (*table) try(ctx context.Context, statement func() error) error {
	passing := func(err error) bool {
		if refusal, ok := errors.AsType[*pq.Error](err); ok {
			// Connection exceptions, too_many_connections, admin_shutdown, crash_shutdown and cannot_connect_now.
			return strings.HasPrefix(string(refusal.Code), "08") || slices.Contains([]string{"53300", "57P01", "57P02", "57P03"}, string(refusal.Code))
		}
		_, network := errors.AsType[*net.OpError](err)
		return ctx.Err() == nil && (network || errors.Is(err, driver.ErrBadConn) || errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF))
	}
	err := retry.OnError(wait.Backoff{Duration: firstPause, Factor: 2, Steps: 7}, passing, statement)
	const undefinedTable = "42P01"
	if refusal, ok := errors.AsType[*pq.Error](err); ok && refusal.Code == undefinedTable || errors.Is(err, sql.ErrNoRows) {
		return fs.ErrNotExist
	}
	return err
}

func (t *table) read(ctx context.Context, key string) ([]byte, error) {
	var text []byte
	if err := t.try(ctx, func() error {
		return t.db.QueryRowContext(ctx, "SELECT data FROM "+t.name+" WHERE key = $1", t.prefix+key).Scan(&text)
	}); err != nil {
		return nil, err
	}
	var stored row
	err := json.Unmarshal(text, &stored)
	return append([]byte{}, stored.Data...), err
}

func (t *table) write(ctx context.Context, key string, data []byte) error {
	text, err := json.Marshal(row{data})
	if err != nil {
		return err
	}
	upsert := func() error {
		_, err := t.db.ExecContext(ctx, "INSERT INTO "+t.name+" (key, data) VALUES ($1, $2) ON CONFLICT (key) DO UPDATE SET data = $2, updated_at = now()",
			t.prefix+key, string(text))
		return err
	}
	if err := t.try(ctx, upsert); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	// Pulumi makes the table. That fails if another shard is making it too, and the write then works all the same.
	at := t.at
	made, createErr := postgres.NewPostgresBucket(ctx, &at)
	if createErr == nil {
		_ = made.Close()
	}
	if err := t.try(ctx, upsert); err != nil {
		return cmp.Or(createErr, err)
	}
	return nil
}

// list gives as a row's version the transaction that wrote it.
func (t *table) list(ctx context.Context, prefix string) (map[string]string, error) {
	pattern := strings.NewReplacer(`\`, `\\`, `%`, `\%`, `_`, `\_`).Replace(t.prefix+prefix) + "%"
	var keys, writers []string
	err := t.try(ctx, func() error {
		query := "SELECT array_agg(key), array_agg(xmin::text) FROM " + t.name + " WHERE key LIKE $1"
		return t.db.QueryRowContext(ctx, query, pattern).Scan(pq.Array(&keys), pq.Array(&writers))
	})
	if err != nil {
		return nil, err
	}
	versions := map[string]string{}
	for i, key := range keys {
		versions[strings.TrimPrefix(key, t.prefix)] = writers[i]
	}
	return versions, nil
}

func (t *table) delete(ctx context.Context, key string) error {
	return t.try(ctx, func() error {
		_, err := t.db.ExecContext(ctx, "DELETE FROM "+t.name+" WHERE key = $1", t.prefix+key)
		return err
	})
}
