package connections

import (
	"cmp"
	"context"
	"slices"
)

// Status describes a connection, and holds no secret.
type Status struct {
	Name        string `json:"name"`
	Type        string `json:"type"`
	Description string `json:"description,omitempty"`
	State       string `json:"state" jsonschema:"enum=ready,enum=missing,enum=pending,enum=rejected,enum=reauth_required,enum=unchecked,enum=unreadable"`
	// Source is "keyring", "file", "env" or "command".
	Source string `json:"source,omitempty"`
	// Scopes are those granted or, before a sign-in, those configured.
	Scopes  []string `json:"scopes"`
	Origins []string `json:"origins"`
	Note    string   `json:"note,omitempty"`
}

// List describes the connections. It runs no command and asks no server.
func (s *Set) List(ctx context.Context) []Status {
	var list []Status
	for _, c := range s.connections {
		list = append(list, c.status(ctx))
	}
	return list
}

func (c *Connection) status(ctx context.Context) Status {
	s := Status{
		Name:        c.Name(),
		Type:        c.config.Type,
		Description: c.config.Description,
		State:       "ready",
		Scopes:      c.config.Scopes,
		Origins:     c.origins,
	}
	stored, err := c.read(ctx)
	if err != nil {
		s.State = "unreadable"
		s.Note = sentence(err)
		return s
	}
	secret := c.inspect(stored, &s)
	c.mu.Lock()
	defer c.mu.Unlock()
	switch {
	case c.Confirms() && c.matchesConfig(stored.Pending):
		s.State = "pending"
		s.Note = "A new credential waits for a person to confirm it."
	case s.State == "ready" && secret == c.refused:
		s.State = "rejected"
	}
	return s
}

// inspect fills in a status from the source that a call would use, and returns its secret.
func (c *Connection) inspect(stored record, s *Status) string {
	active := stored.Active
	uncovered := c.uncoveredOrigin(active)
	if c.matchesConfig(active) && uncovered == "" {
		s.Source = cmp.Or(c.config.Store, Keyring)
		if g := active.Grant; g != nil {
			s.Scopes = g.Scopes
			if g.Revoked || g.RefreshToken == "" && passed(g.Expiry, c.set.now()) {
				s.State = "reauth_required"
			}
		}
		return active.Secret
	}
	if c.config.FromCommand != nil {
		c.mu.Lock()
		defer c.mu.Unlock()
		s.Source = "command"
		if c.fetched.value == "" {
			s.State = "unchecked"
		}
		return c.fetched.value
	}
	key, err := c.envKey()
	if key != "" {
		s.Source = "env"
		return key
	}
	if err == nil {
		err = c.missing(stored, uncovered)
	}
	s.State = "missing"
	s.Note = err.Error()
	return ""
}

// uncoveredOrigin returns the first of the connection's origins to which a stored credential
// may not be sent, or "" if there is none.
func (c *Connection) uncoveredOrigin(stored *credential) string {
	for _, origin := range c.origins {
		if !c.matchesConfig(stored) || !slices.Contains(stored.Origins, origin) {
			return origin
		}
	}
	return ""
}
