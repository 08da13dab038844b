package connections

import (
	"context"
	"fmt"
	"net/url"
	"slices"
	"sync"
	"time"

	"github.com/toolsidecar/toolsidecar/dyntools"
)

// Connection is a [dyntools.Connection]. It reads its store at each use, so a
// credential that any process has entered works on the next call.
type Connection struct {
	config   Config
	set      *Set
	origins  []string
	resource *url.URL
	*memory
}

// memory is what a connection knows beyond its store. See [Set.Succeed].
type memory struct {
	commandLock chan struct{} // held while FromCommand runs

	mu         sync.Mutex
	fetched    expiring[string] // what FromCommand printed
	renewed    expiring[string] // the secret that took the place of a refused one
	refused    string           // the last secret that was refused for good
	unsaved    *unsavedToken    // a refresh that the store did not take
	registered expiring[client]
}

// expiring is a value that is good until a certain time.
type expiring[T any] struct {
	value T
	until time.Time
}

func (r expiring[T]) at(now time.Time) (T, bool) { return r.value, now.Before(r.until) }

// Name returns the connection's name.
func (c *Connection) Name() string { return c.config.Name }

// Type returns [APIKey] or [OAuth].
func (c *Connection) Type() string { return c.config.Type }

// Confirms reports whether a person confirms a credential that came through a link.
func (c *Connection) Confirms() bool { return c.config.Approval == nil || *c.config.Approval }

// Check returns the credential that waits to be confirmed, if there is one. Otherwise it
// returns an error unless the connection has a credential to use.
func (c *Connection) Check(ctx context.Context) (*dyntools.Confirmation, error) {
	if c.Confirms() {
		stored, err := c.read(ctx)
		if err != nil {
			return nil, c.unreadable(err)
		}
		if c.matchesConfig(stored.Pending) {
			return c.confirmation(stored.Pending), nil
		}
	}
	origin := "" // If there are several, it is not known yet which one the call is for.
	if len(c.origins) == 1 && c.config.Env == "" {
		origin = c.origins[0]
	}
	_, err := c.currentSecret(ctx, origin)
	return nil, err
}

// Variable returns the secret as a command gets it.
func (c *Connection) Variable(ctx context.Context) (name, secret string, err error) {
	if c.config.Env == "" {
		return "", "", fmt.Errorf("the connection %s has no env, so a command cannot be given its secret", c.Name())
	}
	secret, err = c.currentSecret(ctx, "")
	c.mu.Lock()
	defer c.mu.Unlock()
	c.refused = "" // A command reports a refusal but never a success, so each use starts afresh.
	return c.config.Env, secret, err
}

// currentSecret returns the secret to send to an origin. An empty origin means a command.
// A stored credential comes first, then FromCommand or FromEnv.
func (c *Connection) currentSecret(ctx context.Context, origin string) (string, error) {
	stored, err := c.read(ctx)
	if err != nil {
		return "", c.unreadable(err)
	}
	active := stored.Active
	usable := c.matchesConfig(active) && (origin == "" || slices.Contains(active.Origins, origin))
	switch {
	case usable && active.Grant != nil:
		return c.accessToken(ctx, active)
	case usable:
		return active.Secret, nil
	case c.config.FromCommand != nil:
		return c.fetchKey(ctx)
	}
	if key, err := c.envKey(); key != "" || err != nil {
		return key, err
	}
	return "", c.missing(stored, origin)
}

// renewalGrace is how long a secret counts as just renewed. If the service refuses it in
// that time, it is not renewed again.
const renewalGrace = time.Minute

// Rejected reports that a service refused a secret. It returns nil if there is
// another one now, and otherwise the failure to tell the model.
func (c *Connection) Rejected(ctx context.Context, secret string) error {
	_, err := c.replace(ctx, secret, "")
	return err
}

// replace returns a secret other than the refused one, by a refresh or by reading its
// source again.
func (c *Connection) replace(ctx context.Context, refused, origin string) (string, error) {
	c.mu.Lock()
	if c.fetched.value == refused {
		c.fetched = expiring[string]{}
	}
	c.mu.Unlock()
	if c.wasJustRenewed(refused) {
		return "", c.rejected(refused)
	}
	if c.config.Type == OAuth {
		isRefused := func(active *credential) bool { return active.Secret == refused }
		if _, err := c.refresh(ctx, isRefused); err != nil {
			return "", err
		}
	}
	secret, err := c.currentSecret(ctx, origin)
	if err != nil {
		return "", err
	}
	if secret == refused {
		return "", c.rejected(refused)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.renewed = expiring[string]{secret, c.set.now().Add(renewalGrace)}
	return secret, nil
}

// wasJustRenewed reports whether a secret has a moment ago taken the place of a refused one.
func (c *Connection) wasJustRenewed(secret string) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	renewed, recent := c.renewed.at(c.set.now())
	return recent && renewed == secret
}

// accepted notes that a service took a secret. If it is refused later, it is renewed again.
func (c *Connection) accepted(secret string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.renewed.value == secret {
		c.renewed = expiring[string]{}
	}
	if c.refused == secret {
		c.refused = ""
	}
}
