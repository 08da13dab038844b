package connections

import (
	"context"
	"fmt"
	"strings"

	"github.com/toolsidecar/toolsidecar/dyntools"
)

func (c *Connection) confirmation(pending *credential) *dyntools.Confirmation {
	description := fmt.Sprintf("It came through a link at %s, and the page then showed the code %s. "+
		"The model could open that link too: say yes only if you saw this code yourself.",
		pending.Entered.Local().Format("15:04 on 2 Jan 2006"), pending.code())
	if len(pending.Origins) > 0 {
		description += " It is for " + strings.Join(pending.Origins, ", ") + "."
	}
	return &dyntools.Confirmation{
		ID:          pending.ID,
		Description: description,
		Settle: func(ctx context.Context, confirmed bool) error {
			return c.resolvePending(ctx, pending.ID, confirmed)
		},
	}
}

// resolvePending makes the pending credential the active one, or discards it. It is no
// error if another process has done the same already.
func (c *Connection) resolvePending(ctx context.Context, id string, confirmed bool) error {
	return c.update(ctx, func(stored *record) error {
		switch {
		case stored.Pending != nil && stored.Pending.ID == id:
			if confirmed {
				stored.Active = stored.Pending
			}
			stored.Pending = nil
		case confirmed && (stored.Active == nil || stored.Active.ID != id):
			return fmt.Errorf("that credential of the connection %s has been replaced or forgotten since; "+
				"call again", c.Name())
		}
		return nil
	})
}

// Confirm confirms the waiting credential whose page showed that code.
func (c *Connection) Confirm(ctx context.Context, code string) error {
	stored, err := c.read(ctx)
	switch {
	case err != nil:
		return err
	case !c.matchesConfig(stored.Pending):
		return fmt.Errorf("no credential of the connection %s waits to be confirmed", c.Name())
	case !strings.EqualFold(strings.TrimSpace(code), stored.Pending.code()):
		return fmt.Errorf("the credential of the connection %s that waits has another code, "+
			"so it is not the one that you entered", c.Name())
	}
	return c.resolvePending(ctx, stored.Pending.ID, true)
}
