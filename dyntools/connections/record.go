package connections

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	jsonv2 "github.com/go-json-experiment/json"
	"github.com/gofrs/flock"
)

const (
	recordFormat = 1
	// lockPatience outlasts another process's refresh.
	lockPatience = requestTimeout + 15*time.Second
)

// record is what is stored of one agent's connection.
type record struct {
	Format int         `json:"format"`
	Active *credential `json:"active,omitempty"`
	// Pending waits for a person's yes, and is not used until then.
	Pending *credential `json:"pending,omitempty"`
}

// credential is a key, or a sign-in with its current access token.
type credential struct {
	ID      string    `json:"id"` // random; a refresh keeps it
	Entered time.Time `json:"entered"`
	Basis   string    `json:"basis"` // sums up the settings that it was entered under
	Origins []string  `json:"origins"`
	Secret  string    `json:"secret"`
	Grant   *grant    `json:"grant,omitempty"`
}

// code lets a person tell their own credential from one that somebody else entered.
func (c *credential) code() string {
	sum := sha256.Sum256([]byte(c.ID))
	return fmt.Sprintf("%X-%X", sum[:2], sum[2:4])
}

func (c *Connection) newCredential(secret string) *credential {
	return &credential{ID: rand.Text(), Entered: c.set.now(), Basis: c.basis(), Origins: c.origins, Secret: secret}
}

func (c *Connection) basis() string {
	parts := []string{c.config.Type}
	if c.config.Type == OAuth {
		parts = append(parts, c.config.Issuer, c.config.TokenURL, c.config.ClientID, c.resourceName())
		// A token with the old scopes would fail for good, with no hint to sign in.
		parts = append(parts, slices.Sorted(slices.Values(c.config.Scopes))...)
	}
	return digest(parts...)
}

// fits reports whether there is a credential, and it is for today's settings.
func (c *Connection) fits(stored *credential) bool { return stored != nil && stored.Basis == c.basis() }

func digest(parts ...string) string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%q", parts))
	return fmt.Sprintf("%x", sum[:8])
}

func (c *Connection) store() store { return c.set.stores[cmp.Or(c.config.Store, Keyring)] }

// stem is the path of the connection's files, less their endings.
func (c *Connection) stem() string {
	return filepath.Join(c.set.folder(), c.Name()+"-"+digest(cmp.Or(c.set.options.Agent, "default"), c.Name()))
}

// read is load for a call, which does not wait for a locked keyring past its end.
func (c *Connection) read(ctx context.Context) (record, error) { return detach(ctx, c.set, c.load) }

// load returns the record, and has its active credential masked. A pending one
// reaches no tool, and may be any text that the model wants hidden from a person.
func (c *Connection) load() (stored record, err error) {
	if c.set.options.State == "" {
		return stored, nil
	}
	data, err := c.store().read(c.stem())
	if err != nil || data == nil {
		return stored, err
	}
	// The parser's error is dropped, as it may quote a secret.
	if jsonv2.Unmarshal(data, &stored) != nil || stored.Format != recordFormat {
		return record{}, fmt.Errorf("its record in %s is damaged, or of a newer toolsidecar; `toolsidecar connect %s --forget` removes it", c.set.folder(), c.Name())
	}
	c.mask(stored.Active)
	stored.Active = c.latest(stored.Active)
	return stored, nil
}

func (c *Connection) mask(stored *credential) {
	if stored == nil {
		return
	}
	c.hide("secret", stored.Secret)
	if stored.Grant != nil {
		c.hide("refresh", stored.Grant.RefreshToken)
		c.hide("client", stored.Grant.Client.Secret)
	}
}

// hide has a secret masked, along with the latest others in that role.
func (c *Connection) hide(role, secret string) {
	c.set.options.Secrets.Rotate(c.Name()+" "+role, secret)
}

func (c *Connection) save(stored record) error {
	if stored.Active == nil && stored.Pending == nil {
		return c.store().remove(c.stem())
	}
	stored.Format = recordFormat
	data, err := jsonv2.Marshal(stored)
	if err == nil {
		err = c.store().write(c.stem(), data)
	}
	if err != nil {
		return fmt.Errorf("store the credential of the connection %s: %w", c.Name(), err)
	}
	return nil
}

var errNoState = errors.New("there is no state file, beside which credentials are kept")

// locked runs work while no other goroutine or process changes the record. Once
// it has begun, work goes on to its end whatever becomes of ctx.
func locked[T any](ctx context.Context, c *Connection, work func() (T, error)) (T, error) {
	return detach(ctx, c.set, func() (none T, err error) {
		if c.set.options.State == "" {
			return none, errNoState
		}
		if err := os.MkdirAll(c.set.folder(), 0o700); err != nil {
			return none, err
		}
		patience, cancel := context.WithTimeout(ctx, lockPatience)
		defer cancel()
		lock := flock.New(c.stem() + ".lock")
		if _, err := lock.TryLockContext(patience, 10*time.Millisecond); err != nil {
			return none, fmt.Errorf("lock the credential of the connection %s: %w", c.Name(), err)
		}
		defer lock.Close() //nolint:errcheck // nothing was written to it
		return work()
	})
}

func (c *Connection) change(ctx context.Context, edit func(*record) error) error {
	_, err := locked(ctx, c, func() (record, error) {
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

// keep stores a new credential. One that is not confirmed leaves the working one be.
func (c *Connection) keep(ctx context.Context, entered *credential, confirmed bool) error {
	return c.change(ctx, func(stored *record) error {
		if stored.Pending = entered; confirmed {
			stored.Active, stored.Pending = entered, nil
			c.mask(entered)
		}
		return nil
	})
}

// storable returns why a new credential could not be stored, so that nobody
// enters one in vain.
func (c *Connection) storable(ctx context.Context) error {
	_, err := locked(ctx, c, func() (record, error) {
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
	_, err := locked(ctx, c, func() (struct{}, error) {
		return struct{}{}, errors.Join(c.set.stores[File].remove(c.stem()), c.set.stores[Keyring].remove(c.stem()))
	})
	return err
}
