//go:build unix

package connections

import (
	"encoding/base64"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

const (
	asksUser  = "builtins = ['ask_user']\n"
	aQuestion = `{"question":"Which key?"}`
	refusal   = "the answer holds a connection's secret"
)

// ask has a question asked, and returns its call and its id.
func (h *host) ask() (call int, id string) {
	h.Helper()
	call = h.start("ask_user", aQuestion)
	return call, decode[struct{ ID string }](h.notice("interaction/requested")).ID
}

// leaveShell has later processes lack the config and the key's variable.
func (m *machine) leaveShell() {
	m.env = slices.DeleteFunc(slices.Clone(m.env), func(variable string) bool {
		return strings.HasPrefix(variable, "TOOLSIDECAR_CONFIG=") || strings.HasPrefix(variable, "MY_KEY=")
	})
}

// wantKeyRefused tries to get the key stored as the answer to a question.
func (m *machine) wantKeyRefused(id string) {
	m.Helper()
	encoded := base64.StdEncoding.EncodeToString([]byte("user:" + marker))
	for _, words := range [][]string{{marker}, {"It is " + marker + "."}, {encoded}, {"--deny", "--reason", marker}} {
		m.has(m.run(1, "", append([]string{"answer", id}, words...)...), refusal)
	}
	m.has(m.run(0, "", "inbox"), id)
	for _, path := range must(filepath.Glob(m.home + "/state.digests/*")) {
		m.written.Write(must(os.ReadFile(path))) // for the audit
	}
}

func TestAnswerRefusesAKeyFromAnySource(t *testing.T) {
	for source, config := range map[string]string{
		"variable": asksUser + inFile + shop + "from_env = 'MY_KEY'",
		"command":  asksUser + inFile + shop + "from_command = ['printenv', 'MY_KEY']",
		"file":     asksUser + inFile + shop,
		"keyring":  asksUser + shop,
	} {
		t.Run(source, func(t *testing.T) {
			m := newMachine(t)
			m.env = append(m.env, "MY_KEY="+marker)
			m.configure(config)
			if source == "keyring" {
				m.keyring()
			}
			h := m.serve()
			if source == "command" {
				h.call("orders", "{}")
			}
			call, id := h.ask()
			if source == "file" || source == "keyring" { // the process that asks never reads it
				m.run(0, marker, "connect", "shop")
			}
			m.leaveShell()
			m.wantKeyRefused(id)
			m.run(0, "", "answer", id, "the usual one")
			m.has(h.text(call, true), "the usual one")
		})
	}
}

func TestAnswerRefusesAKeyThatWasFetchedAfterTheQuestion(t *testing.T) {
	m := newMachine(t)
	m.env = append(m.env, "MY_KEY="+marker)
	m.configure(asksUser + inFile + shop + "from_command = ['printenv', 'MY_KEY']")
	h := m.serve()
	_, id := h.ask()
	h.call("orders", "{}")
	m.leaveShell()
	m.wantKeyRefused(id)
}

func TestAnswerRefusesAKeyAfterItsHolderHasEnded(t *testing.T) {
	m := newMachine(t)
	m.env = append(m.env, "MY_KEY="+marker)
	m.configure(asksUser + shop + "from_env = 'MY_KEY'")
	const request = `{"id":1,"method":"item/tool/call","params":` +
		`{"threadId":"t","turnId":"u","callId":"c","tool":"ask_user","arguments":` + aQuestion + "}}\n"
	m.run(0, request, "serve")
	m.leaveShell()
	id := decode[[]struct{ ID string }](m.run(0, "", "inbox", "--json"))[0].ID
	m.wantKeyRefused(id)

	// Another host is held to the same, however it spells the key, and its name is masked.
	const resolve = `{"id":1,"method":"interaction/resolve","params":{"id":%q,"action":"submit",%s}}` + "\n"
	m.has(m.run(0, fmt.Sprintf(resolve, id, `"value":"\u0073`+marker[1:]+`"`), "serve"), refusal)
	m.has(m.run(0, fmt.Sprintf(resolve, id, `"value":"none","by":"`+marker+`"`), "serve"), `"accepted"`)
}

func TestAnswerRefusesAKeyThatOnlyItsOwnShellHas(t *testing.T) {
	m := newMachine(t)
	m.configure(asksUser + shop + "from_env = 'MY_KEY'")
	_, id := m.serve().ask()
	m.env = append(m.env, "MY_KEY="+marker)
	m.wantKeyRefused(id)
}

func TestAnswerRefusesAThreadsOwnSecret(t *testing.T) {
	m := newMachine(t)
	m.configure(asksUser)
	h := m.serve()
	h.request("thread/declare", fmt.Sprintf(`{"threadId":"t%d","secrets":{"KEY":%q}}`, h.process.Pid(), marker))
	_, id := h.ask()
	m.wantKeyRefused(id)
}
