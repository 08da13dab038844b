package notify

import (
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

const (
	chatToken = "/services/T0/B0/TheTokenOfTheChat"
	chat      = "[[notify]]\nurl_env = \"CHAT\"\nformat = \"slack\"\n"
)

func TestNoSecretGetsOut(t *testing.T) {
	m := newMachine(t, signed+chat+"[[notify]]\ncommand = ['sh', '-c', '{ env; cat; } > new; mv new told']")
	m.env = append(m.env, "CHAT="+m.url+chatToken)
	h := m.serve("--log-level", "debug")
	h.submit("c", "ask", object{"text": "Is " + secret + " for " + m.url + chatToken + "?"})
	seen := []string{m.awaitLine("told"), h.call("env", "env", nil), m.run("check")}
	for paths := map[string]bool{}; len(paths) < 2; {
		r := m.answer(http.StatusForbidden)
		paths[r.path] = true
		seen = append(seen, strings.ReplaceAll(r.body, "\u200b", ""))
	}
	h.awaitLog("notify[0]")
	h.awaitLog("notify[1]")
	h.quit()
	files, err := filepath.Glob(filepath.Join(m.dir, "state.db*"))
	m.must(err)
	for _, file := range files {
		stored, _ := os.ReadFile(file) // Some are folders.
		seen = append(seen, string(stored))
	}
	m.lacks(strings.Join(seen, "\n")+h.process.Stderr(), secretKey, chatToken)
}

func TestAProcessThatLacksAVariableLeavesItsNotificationsToOthers(t *testing.T) {
	m := newMachine(t, signed+chat+`on = ["question"]`)
	m.env = nil
	m.contains(m.run("check"), "CHAT is not set")
	h := m.serve()
	h.submit("c", "ask", object{"text": "<!channel> see https://example.com"})
	h.awaitLog("CHAT is not set")
	h.awaitLog("SIGNING is not set")
	h.quit()
	m.equal(len(m.requests), 0)

	m.env = []string{"CHAT=" + m.url + chatToken}
	m.serve()
	r := m.answer(http.StatusOK)
	m.equal(r.path, chatToken)
	m.contains(r.Text, "&lt;!channel&gt; see")
	m.lacks(r.Text, "://", "example.com")
}
