//go:build unix

package codex

import (
	"os"
	"path/filepath"
	"testing"
)

// useOlderCodex swaps in Codex 0.142.5, which has no toolOutput.
func (r *rig) useOlderCodex() {
	r.t.Helper()
	older := need(r.t, must(filepath.Abs("../peers/node_modules/codex-0.142/bin/codex.js")))
	r.check(os.Remove(r.path("bin/codex")))
	r.check(os.Symlink(older, r.path("bin/codex")))
}

// eachCodex runs a test in both modes, and with the older Codex.
func eachCodex(t *testing.T, test func(t *testing.T, r *rig)) {
	eachMode(t, test)
	t.Run("0.142.5", func(t *testing.T) {
		r := newRig(t, plain)
		r.useOlderCodex()
		test(t, r)
	})
}
