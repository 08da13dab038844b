//go:build unix

package connections

import (
	"bufio"
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/toolsidecar/toolsidecar/conformance/internal/sidecar"
)

var signInHints = []string{"startOAuthTool", "oauthInstructions"}

// notes has the commands read and write, and a connection that asks for scopes.
func (s servers) notes(scopes string) string {
	config := fmt.Sprintf(`
[connections.notes]
type = "oauth"
approval = false
env = "TOKEN"
issuer = %q
client_id = "sidecar"
resource = "%s/mcp"
scopes = ["offline_access", %s]
`, s.Issuer, s.API, scopes)
	for _, name := range []string{"read", "write"} {
		config += fmt.Sprintf(`[tools.%s]
type = "command"
connection = "notes"
command = ["node", %q, "%s/%[1]s"]
rejected_exit_code = 41
scope_exit_code = 43
`, name, must(filepath.Abs("testdata/fetch.mjs")), s.API)
	}
	return config
}

const ownNotes = "notes of tester, for [masked]"

func TestSignInInChromium(t *testing.T) {
	m := newMachine(t)
	b, s := m.browser(), m.servers()
	m.configure(inFile + s.notes(`"read"`))
	h := m.serve()

	missing := h.refused("read", "oauth_connection_missing", signInHints...)
	m.has(b.open(visit{Link: h.link(missing), Refuse: true}), "The sign-in did not work", "access_denied")
	m.has(b.open(visit{Link: h.link(missing)}), "Connected to notes")
	m.has(h.call("read", "{}"), ownNotes)
	m.has(h.call("connections_list", "{}"), `"state":"ready","source":"file","scopes":["read"]`)
	h.refused("write", "oauth_scope_insufficient", "scopeInstructions")
	s.counted(0, 0)

	s.control("drop") // a command is not run twice, as it may have had effects
	m.has(h.text(h.start("read", "{}"), false), "has been renewed since")
	m.has(h.call("read", "{}"), ownNotes)
	s.counted(0, 1)
}

func TestSignInAgain(t *testing.T) {
	m := newMachine(t)
	s := m.servers()
	m.configure(inFile + s.notes(`"read"`))
	h := m.serve()

	connect := m.command(sidecar.Binary(t), "connect", "notes")
	printed := bufio.NewReader(must(connect.StdoutPipe()))
	m.ok(connect.Start())
	s.signIn(strings.TrimSpace(must(printed.ReadString('\n'))))
	m.ok(connect.Wait())
	m.has(h.call("read", "{}"), ownNotes)

	s.control("revoke")
	s.signIn(h.link(h.refused("read", "oauth_reauth_required", signInHints...)))
	m.has(h.call("read", "{}"), ownNotes)

	m.configure(inFile + s.notes(`"read", "write"`))
	h = m.serve()
	s.signIn(h.link(h.refused("write", "oauth_connection_missing", signInHints...)))
	m.has(h.call("write", "{}"), ownNotes)

	s.control("drop")
	s.control("down")
	h.refused("write", "oauth_refresh_failed", signInHints...)
}

func TestTwoProcessesRefreshOnce(t *testing.T) {
	for _, store := range []string{"file", "keyring"} {
		t.Run(store, func(t *testing.T) {
			m := newMachine(t)
			if store == "keyring" {
				m.keyring()
			}
			s := m.servers()
			m.configure(fmt.Sprintf("secret_store = %q", store) + s.notes(`"read"`))
			first, second := m.serve(), m.serve()
			s.control("brief")
			s.signIn(first.link(second.refused("read", "oauth_connection_missing", signInHints...)))
			s.control("expired")
			refreshTogether(s, first, second, "read")
			s.counted(0, 1)
		})
	}
}

// refreshTogether makes five calls, and holds the token endpoint until they are all
// under way.
func refreshTogether(s servers, first, second *host, tool string) {
	s.control("hold")
	callers := []*host{first, second, first, second, first}
	var calls []int
	for _, h := range callers {
		calls = append(calls, h.start(tool, "{}"))
	}
	s.m.eventually("a refresh is asked for", func() bool { return s.control("facts").Held > 0 })
	for _, h := range callers { // a later call reads the store too
		s.m.has(h.call("connections_list", "{}"), `"state":"ready"`)
	}
	s.control("release")
	for i, h := range callers {
		s.m.has(h.text(calls[i], true), ownNotes)
	}
}
