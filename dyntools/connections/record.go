package connections

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	jsonv2 "github.com/go-json-experiment/json"
	"github.com/gofrs/flock"
)

const (
	recordFormat = 1
	// lockTimeout is long enough to wait for a refresh in another process.
	lockTimeout = requestTimeout + 15*time.Second
)

// record is what is stored of one agent's connection.
type record struct {
	Format int         `json:"format"`
	Active *credential `json:"active,omitempty"`
	// Pending waits for a person's yes, and is not used until then.
	Pending *credential `json:"pending,omitempty"`
}

func (c *Connection) store() store { return c.set.stores[cmp.Or(c.config.Store, Keyring)] }

// basePath is the path of the connection's files, without their extensions.
func (c *Connection) basePath() string {
	return filepath.Join(c.set.folder(), c.Name()+"-"+digest(cmp.Or(c.set.options.Agent, "default"), c.Name()))
}

// read is load, but returns when ctx ends. A locked keyring may keep load waiting.
func (c *Connection) read(ctx context.Context) (record, error) { return runToEnd(ctx, c.set, c.load) }

// load returns the record, and masks its active credential from now on. A pending one is
// not masked. It reaches no tool, and the model could enter any text that it wants hidden
// from the person.
func (c *Connection) load() (stored record, err error) {
	if c.set.options.State == "" {
		return stored, nil
	}
	data, err := c.store().read(c.basePath())
	if err != nil || data == nil {
		return stored, err
	}
	// The parser's error is dropped, as it may quote a secret.
	if jsonv2.Unmarshal(data, &stored) != nil || stored.Format != recordFormat {
		return record{}, fmt.Errorf("its record in %s is damaged, or of a newer toolsidecar; "+
			"`toolsidecar connect %s --forget` removes it", c.set.folder(), c.Name())
	}
	c.maskCredential(stored.Active)
	stored.Active = c.preferUnsaved(stored.Active)
	return stored, nil
}

func (c *Connection) save(stored record) error {
	if stored.Active == nil && stored.Pending == nil {
		return c.store().remove(c.basePath())
	}
	stored.Format = recordFormat
	data, err := jsonv2.Marshal(stored)
	if err == nil {
		err = c.store().write(c.basePath(), data)
	}
	if err != nil {
		return fmt.Errorf("store the credential of the connection %s: %w", c.Name(), err)
	}
	return nil
}

var errNoState = errors.New("there is no state file, beside which credentials are kept")

// withLock runs work while no other goroutine or process changes the record. Once
// it has begun, work goes on to its end whatever becomes of ctx.
func withLock[T any](ctx context.Context, c *Connection, work func() (T, error)) (T, error) {
	return runToEnd(ctx, c.set, func() (none T, err error) {
		if c.set.options.State == "" {
			return none, errNoState
		}
		if err := os.MkdirAll(c.set.folder(), 0o700); err != nil {
			return none, err
		}
		limited, cancel := context.WithTimeout(ctx, lockTimeout)
		defer cancel()
		lock := flock.New(c.basePath() + ".lock")
		if _, err := lock.TryLockContext(limited, 10*time.Millisecond); err != nil {
			return none, fmt.Errorf("lock the credential of the connection %s: %w", c.Name(), err)
		}
		defer lock.Close() //nolint:errcheck // nothing was written to it
		return work()
	})
}

// update reads the record, edits it and stores it, all under its lock.
func (c *Connection) update(ctx context.Context, edit func(*record) error) error {
	_, err := withLock(ctx, c, func() (record, error) {
		stored, err := c.load()
		if err == nil {
			err = edit(&stored)
		}
		if err == nil {
			err = c.save(stored)
		}
		return stored, err
	})
	return err
}

// storeCredential stores a new credential. One that is not confirmed is stored as pending,
// and leaves the active one in place.
func (c *Connection) storeCredential(ctx context.Context, entered *credential, confirmed bool) error {
	return c.update(ctx, func(stored *record) error {
		if !confirmed {
			stored.Pending = entered
			return nil
		}
		stored.Active = entered
		stored.Pending = nil
		c.maskCredential(entered)
		return nil
	})
}

// checkStorable returns why a new credential could not be stored, so that nobody
// enters one in vain.
func (c *Connection) checkStorable(ctx context.Context) error {
	_, err := withLock(ctx, c, func() (record, error) {
		if err := c.store().probe(); err != nil {
			return record{}, err
		}
		return c.load()
	})
	if err != nil {
		return fmt.Errorf("no credential can be stored for the connection %s: %w", c.Name(), err)
	}
	return nil
}

// Forget removes what was entered, from either store. The service is not told.
func (c *Connection) Forget(ctx context.Context) error {
	_, err := withLock(ctx, c, func() (struct{}, error) {
		fileErr := c.set.stores[File].remove(c.basePath())
		keyringErr := c.set.stores[Keyring].remove(c.basePath())
		return struct{}{}, errors.Join(fileErr, keyringErr)
	})
	return err
}
