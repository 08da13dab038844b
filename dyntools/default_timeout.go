package dyntools

import (
	"cmp"
	"time"
)

// DefaultTimeout is for a toolset whose tools need another default than a minute. It gives way to
// [Timeout], and to the day that a [Background] tool gets, so it must come after those options.
func DefaultTimeout(limit time.Duration) Option {
	return func(t *Tool) {
		if !t.background {
			t.timeout = cmp.Or(t.timeout, limit)
		}
	}
}
