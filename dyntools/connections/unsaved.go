package connections

import "context"

// unsavedToken is a refreshed sign-in that the store did not take, so that only this process
// has it. It holds the grant by value, so that copying it copies the grant too.
type unsavedToken struct {
	credential
	grant grant
}

// saveRefreshed stores a refreshed sign-in. If the store fails, the old refresh token is
// used up all the same, so the new one is held in memory until the store takes it.
func (c *Connection) saveRefreshed(stored record, next *credential) {
	stored.Active = next
	err := c.save(stored)
	c.mu.Lock()
	defer c.mu.Unlock()
	c.unsaved = nil
	if err != nil {
		c.unsaved = &unsavedToken{*next, *next.Grant}
		c.set.options.Log.Error().Err(err).Msg("a refreshed token is held in memory only")
	}
}

// preferUnsaved returns a copy of the unsaved token if that is the latest of the same
// sign-in. Otherwise it returns the stored credential.
func (c *Connection) preferUnsaved(stored *credential) *credential {
	c.mu.Lock()
	defer c.mu.Unlock()
	sameSignIn := c.unsaved != nil && stored != nil && stored.ID == c.unsaved.ID
	if !sameSignIn || stored.Grant.Expiry.After(c.unsaved.grant.Expiry) {
		return stored
	}
	held := *c.unsaved
	held.Grant = &held.grant
	return &held.credential
}

// retrySave tries again to store the unsaved token, if there is one.
func (c *Connection) retrySave(ctx context.Context) {
	c.mu.Lock()
	held := c.unsaved
	c.mu.Unlock()
	if held == nil {
		return
	}
	// The record needs no edit, since load puts the unsaved token into it.
	if err := c.update(ctx, func(*record) error { return nil }); err != nil {
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.unsaved == held {
		c.unsaved = nil
	}
}
