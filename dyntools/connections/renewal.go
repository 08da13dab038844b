package connections

import "context"

// renewal is a refreshed sign-in that only this process has.
type renewal struct {
	credential
	grant grant
}

// keepRenewal stores a refresh. If the store fails, the old refresh token is spent
// all the same, so the new one is held in memory until the store takes it.
func (c *Connection) keepRenewal(stored record, next *credential) {
	stored.Active = next
	err := c.save(stored)
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.unsaved = nil; err != nil {
		c.unsaved = &renewal{*next, *next.Grant}
		c.set.options.Log.Error().Err(err).Msg("a refreshed token is held in memory only")
	}
}

// latest returns the stored sign-in, or a copy of its unsaved renewal.
func (c *Connection) latest(stored *credential) *credential {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.unsaved == nil || stored == nil || stored.ID != c.unsaved.ID || stored.Grant.Expiry.After(c.unsaved.grant.Expiry) {
		return stored
	}
	held := *c.unsaved
	held.Grant = &held.grant
	return &held.credential
}

func (c *Connection) saveRenewal(ctx context.Context) {
	c.mu.Lock()
	held := c.unsaved
	c.mu.Unlock()
	if held == nil || c.change(ctx, func(*record) error { return nil }) != nil {
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.unsaved == held {
		c.unsaved = nil
	}
}
