//go:build unix

package connections

import (
	"bytes"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/creack/pty"

	"github.com/toolsidecar/toolsidecar/conformance/internal/sidecar"
)

const inFile = "secret_store = 'file'\n"

// shop has a tool that takes only the marker. Keys added to it are the connection's.
const shop = `
[tools.orders]
type = "command"
connection = "shop"
rejected_exit_code = 41
command = ["sh", "-c", 'case $SHOP_KEY in sk-m*-7d2b9*e6) echo "3 orders for $SHOP_KEY";; *) exit 41;; esac']
[connections.shop]
type = "api_key"
description = "The shop's orders and stock."
env = "SHOP_KEY"
help_url = "https://shop.example/keys"
`

var keyHints = []string{"createConnectionTool", "connectionInstructions"}

// codeOn returns the code by which a person knows their own credential.
func codeOn(page string) string {
	return regexp.MustCompile(`[0-9A-F]{4}-[0-9A-F]{4}`).FindAllString(page, 1)[0]
}

func TestKeyInChromium(t *testing.T) {
	m := newMachine(t)
	m.configure(inFile + shop + "approval = false" + strings.NewReplacer("orders", "payments", "shop", "bank").Replace(shop))
	b, h := m.browser(), m.serve()

	missing := h.refused("orders", "connection_value_missing", keyHints...)
	m.has(missing.Details.Recovery["connectionInstructions"], "never ask for a key or any other secret in the chat")
	link := h.link(missing)
	m.has(b.open(visit{Link: link, Key: " "}), "The key is empty.")
	m.has(b.open(visit{Link: link, Key: "mistyped"}), "Key saved for shop")
	m.has(b.open(visit{Link: link}), "This link no longer works")

	link = h.link(h.refused("orders", "connection_rejected", keyHints...))
	m.has(h.call("connections_list", "{}"), `"state":"rejected"`)
	m.has(b.open(visit{Link: link, Key: marker}), "Key saved for shop")
	m.has(h.call("orders", "{}"), "3 orders for [masked]")

	page := b.open(visit{Link: h.link(h.refused("payments", "connection_value_missing", keyHints...)), Key: marker})
	m.has(page, "One more step for bank")
	call := h.start("payments", "{}")
	question := h.notice("interaction/requested")
	m.has(question, `"kind":"approval"`, codeOn(page))
	m.run(0, "", "answer", decode[struct{ ID string }](question).ID)
	m.has(h.text(call, true), "3 payments")
	m.has(h.call("payments", "{}"), "3 payments")
}

func TestMarkerGetsOutNowhere(t *testing.T) {
	m := newMachine(t)
	m.env = append(m.env, "MY_KEY="+marker)
	m.configure(`
[limits]
output = 300
[connections.shop]
type = "api_key"
env = "KEY"
from_env = "MY_KEY"
[tools.leak]
type = "command"
connection = "shop"
asks = true
command = ["sh", "leak.sh", "{how}", "{pad}"]
args.how = { type = "string" }
args.pad = { type = "string", default = "" }
[tools.leak_json]
type = "command"
connection = "shop"
output = "json"
command = ["sh", "-c", 'printf "{\"\\\\u0073%s\": 1}" "${KEY#s}"']
[tools.unconnected]
type = "command"
command = ["env"]
`)
	m.ok(os.WriteFile(m.home+"/leak.sh", []byte(`case $1 in
plain) echo "$KEY"; printf 'user:%s' "$KEY" | base64;;
pieces) printf %.9s "$KEY"; "$TOOLSIDECAR" progress "using $KEY"; printf %s "${KEY#?????????}";;
ask) "$TOOLSIDECAR" ask "Is $KEY yours?" --choice "$KEY";;
long) printf %s "$2"; yes "$KEY" | head -n 500; printf %s "$2";;
fail) yes "$KEY" | head -n 500 >&2; printf %s "$2" >&2; exit 1;;
esac`), 0o600))
	h := m.serve()
	if text := h.call("leak", `{"how":"plain"}`); strings.Count(text, "[masked]") != 2 {
		t.Fatal(text)
	}
	m.has(h.call("leak", `{"how":"pieces"}`), "[masked]")
	m.has(h.notice("item/tool/progress"), "using [masked]")
	m.has(h.call("leak_json", "{}"), `{"[masked]":1}`)
	m.has(h.call("leak", `{"how":"plain","pad":"`+marker+`"}`), "[masked]")
	if text := h.call("unconnected", "{}"); strings.Contains(text, "KEY") {
		t.Fatal(text)
	}
	call := h.start("leak", `{"how":"ask"}`)
	m.has(h.notice("interaction/requested"), "Is [masked] yours?")
	m.run(0, "", "answer", decode[[]struct{ ID string }](m.run(0, "", "inbox", "--json"))[0].ID, "yes")
	m.has(h.text(call, true), "yes")

	m.secrets = append(m.secrets, marker[:4], marker[len(marker)-6:]+`\n`) // what a cut could leave
	for pad := range len(marker) + 1 {
		arguments := fmt.Sprintf(`{"how":"long","pad":%q}`, strings.Repeat(".", pad))
		m.has(h.call("leak", arguments), "[masked]")
		m.has(h.text(h.start("leak", strings.Replace(arguments, "long", "fail", 1)), false), "[masked]")
	}
	m.has(h.request("call/list", "{}"), "[masked]")
	m.has(m.run(0, "", "log", "--json"), "[masked]")
	m.has(h.call("connections_list", "{}"), `"state":"ready","source":"env","scopes":[]`)
}

func TestRecoveryTools(t *testing.T) {
	m := newMachine(t)
	m.configure("builtins = ['echo']")
	if tools := m.run(0, "", "tools"); strings.Contains(tools, "connections_list") {
		t.Fatal(tools)
	}
	m.configure("builtins = ['echo']\n" + inFile + strings.Replace(shop, "rejected_", "approval = true\nrejected_", 1) + "configure_integration_tool = 'echo'")
	h := m.serve() // which approves nothing
	h.refused("orders", "connection_value_missing", append(keyHints, "configureIntegrationTool")...)
	m.has(h.text(h.start("oauth_start", `{"connection":"shop"}`), false), "use connections_create_handoff")
	m.has(h.text(h.start("connections_create_handoff", `{"connection":"shpo"}`), false), "the connections are: shop")
	link := decode[struct{ URL string }](h.call("connections_create_handoff", `{"connection":"shop"}`)).URL
	if journal := h.request("call/list", "{}"); strings.Contains(journal, link) {
		t.Fatal(journal)
	}
}

func TestConnectCommand(t *testing.T) {
	m := newMachine(t)
	m.configure(inFile + shop)
	h := m.serve()
	m.has(m.run(0, "", "connect"), "shop  api_key  missing")
	m.has(m.run(2, "", "connect", "shop", marker), "never on the command line")
	m.has(m.run(1, "\n", "connect", "shop"), "the key is empty")
	m.has(m.run(1, marker, "connect", "shpo"), "the connections are: shop")
	utf16 := "\xff\xfe" + strings.Join(strings.Split(marker+"\r\n", ""), "\x00") + "\x00"
	for _, saved := range []string{marker, "\ufeff" + marker + "\r\n", utf16} {
		h.refused("orders", "connection_value_missing", keyHints...)
		m.has(m.run(0, saved, "connect", "shop"), "Saved the key of shop")
		m.has(h.call("orders", "{}"), "3 orders")
		m.has(m.run(0, "", "connect", "--json"), `"state": "ready"`)
		m.run(0, "", "connect", "shop", "--forget")
	}

	cmd := m.command(sidecar.Binary(t), "connect", "shop")
	terminal := must(pty.Start(cmd))
	t.Cleanup(func() { _ = terminal.Close() })
	for screen := io.TeeReader(terminal, &m.written); !bytes.HasSuffix(m.written.Bytes(), []byte("(hidden): ")); {
		must(screen.Read(make([]byte, 1)))
	}
	must(terminal.WriteString(marker + "\r"))
	_, _ = m.written.ReadFrom(terminal) // it ends with an error on Linux
	m.ok(cmd.Wait())
	m.has(h.call("orders", "{}"), "3 orders")
}

func TestLinkOfACallByHandIsSaidToEnd(t *testing.T) {
	m := newMachine(t)
	m.configure(inFile + shop)
	m.has(m.run(0, "", "call", "connections_create_handoff", `{"connection":"shop"}`), "ends with this process")
}

func TestNoKeyring(t *testing.T) {
	m := newMachine(t)
	m.onlyLinux()
	m.configure(shop)
	const hint = `secret_store = "file"`
	h := m.serve()
	m.has(h.refused("orders", "connection_value_missing", keyHints...).Message, hint)
	m.has(h.text(h.start("connections_create_handoff", `{"connection":"shop"}`), false), hint)
	m.has(m.run(1, marker, "connect", "shop"), hint)
}

func TestKeyring(t *testing.T) {
	m := newMachine(t)
	m.keyring()
	m.configure(shop)
	h := m.serve()
	m.run(0, strings.Repeat("long", 2000), "connect", "shop")
	h.refused("orders", "connection_rejected", keyHints...)
	m.run(0, marker, "connect", "shop")
	m.has(h.call("orders", "{}"), "3 orders for [masked]")
	m.has(h.call("connections_list", "{}"), `"source":"keyring"`)
	m.ok(filepath.WalkDir(m.home, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() {
			text, _ := os.ReadFile(path) // it may have gone
			m.written.Write(text)        // so that no file may hold the key
		}
		return err
	}))
	m.run(0, "", "connect", "shop", "--forget")
	h.refused("orders", "connection_value_missing", keyHints...)
}
