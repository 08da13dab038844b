package dyntools

import (
	"context"

	"github.com/toolsidecar/toolsidecar/persist"
)

// OpenWrapped is [Open] on what wrap makes of the store.
func OpenWrapped(ctx context.Context, options Options, wrap func(persist.Store) persist.Store) (*Runtime, error) {
	return open(ctx, options, func(rt *Runtime) error {
		if err := rt.openSQLite(); err != nil {
			return err
		}
		rt.store = wrap(rt.store)
		return nil
	})
}
