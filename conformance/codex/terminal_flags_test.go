//go:build unix

package codex

import (
	"fmt"
	"strings"
	"testing"
)

// permissions returns what the model was last told of its sandbox.
func (q *request) permissions() (told string) {
	for _, it := range q.Input {
		if _, rest, found := strings.Cut(string(it.Content), "permissions instructions"); found {
			told = rest
		}
	}
	return told
}

func TestTerminalAppliesWhatARemoteUIDrops(t *testing.T) {
	r := newRig(t, plain)
	r.write("codex/strict.config.toml", fmt.Sprintf(`developer_instructions = "From the profile."
default_permissions = "mine"
permissions.mine = { extends = ":workspace", filesystem = { %q = "deny" } }`, r.path("home")))
	u := r.terminal("--profile", "strict", "--add-dir", "../bin", "--no-daemon", "Work.")
	q := r.model.next()
	contains(t, "the permissions", q.permissions(), r.path("home"), r.path("bin"))
	contains(t, "the request", q.body, "From the profile.")
	u.finish(q, "Done.")
}

func TestTerminalForkHasNoWiderSandboxThanItsConfig(t *testing.T) {
	r := newRig(t, plain)
	u := r.terminal("fork", r.execAlone("exec --yolo"), "Work.")
	q := r.model.next()
	contains(t, "the permissions", q.permissions(), "`sandbox_mode` is `read-only`")
	u.finish(q, "Done.")
}
