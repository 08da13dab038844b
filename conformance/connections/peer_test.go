//go:build unix

package connections

import (
	"bufio"
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"time"

	"github.com/toolsidecar/toolsidecar/conformance/internal/sidecar"
)

func (m *machine) need(err error) {
	m.Helper()
	if err != nil && os.Getenv("CI") == "true" {
		m.Fatalf("a real peer is missing: %v", err)
	} else if err != nil {
		m.Skipf("a real peer is missing: %v", err)
	}
}

func (m *machine) program(name string) string {
	m.Helper()
	path, err := exec.LookPath(name)
	m.need(err)
	return path
}

// eventually polls for what gives no event.
func (m *machine) eventually(what string, holds func() bool) {
	m.Helper()
	for start := time.Now(); !holds(); time.Sleep(20 * time.Millisecond) {
		if time.Since(start) > sidecar.Patience {
			m.Fatalf("it did not come about that %s", what)
		}
	}
}

// peer is a Node script that ends with its stdin.
type peer struct {
	*machine
	in  io.Writer
	out *bufio.Reader
}

func (m *machine) node(module, script string, args ...string) peer {
	m.Helper()
	_, err := os.Stat("../peers/node_modules/" + module)
	m.need(err)
	cmd := m.command(m.program("node"), append([]string{must(filepath.Abs("testdata/" + script))}, args...)...)
	var log bytes.Buffer
	cmd.Stderr, cmd.Env = &log, append([]string{"SCREENSHOTS=" + os.Getenv("SCREENSHOTS")}, cmd.Env...)
	in, out := must(cmd.StdinPipe()), must(cmd.StdoutPipe())
	m.ok(cmd.Start())
	m.Cleanup(func() {
		_ = in.Close()
		if err := cmd.Wait(); err != nil || m.Failed() {
			m.Errorf("%s: %v\n%s", script, err, &log)
		}
	})
	return peer{m, in, bufio.NewReader(out)}
}

func (p peer) line() string {
	p.Helper()
	line, err := p.out.ReadString('\n')
	p.ok(err)
	return line
}

type browser struct{ peer }

func (m *machine) browser() browser {
	return browser{m.node("playwright-core", "browser.mjs", m.program("chromium"))}
}

// visit is what a person does with a link. With no key, they sign in if asked to.
type visit struct {
	Link   string `json:"link"`
	Key    string `json:"key"`
	Refuse bool   `json:"refuse"`
}

// open returns the text of the last page.
func (b browser) open(v visit) string {
	b.Helper()
	b.ok(json.NewEncoder(b.in).Encode(v))
	text := decode[string](b.line())
	b.written.WriteString(text)
	return text
}

// servers are those of testdata/servers.mjs.
type servers struct {
	m           *machine
	Issuer, API string
}

func (m *machine) servers() servers {
	s := decode[servers](m.node("oidc-provider", "servers.mjs").line())
	s.m = m
	m.Cleanup(func() { m.secrets = append(m.secrets, s.control("facts").Secrets...) })
	return s
}

type facts struct {
	Refreshes, Registrations, Held int
	Secrets                        []string // each token that was issued
}

func (s servers) control(action string) facts {
	s.m.Helper()
	response, err := http.Get(s.API + "/" + action)
	s.m.ok(err)
	defer response.Body.Close()
	return decode[facts](string(must(io.ReadAll(response.Body))))
}

func (s servers) counted(registrations, refreshes int) {
	s.m.Helper()
	if f := s.control("facts"); f.Registrations != registrations || f.Refreshes != refreshes {
		s.m.Fatalf("%d registrations and %d refreshes, want %d and %d", f.Registrations, f.Refreshes, registrations, refreshes)
	}
}

// signIn fills in the authorization server's two forms, with no browser, and
// returns the last page.
func (s servers) signIn(link string) string {
	s.m.Helper()
	client := http.Client{Jar: must(cookiejar.New(nil)), Timeout: sidecar.Patience}
	var page []byte
	for _, form := range []url.Values{nil, {"prompt": {"login"}, "login": {"tester"}}, {"prompt": {"consent"}}} {
		request := must(http.NewRequest(http.MethodPost, link, strings.NewReader(form.Encode())))
		if request.Header.Set("Content-Type", "application/x-www-form-urlencoded"); form == nil {
			request.Method = http.MethodGet
		}
		response, err := client.Do(request)
		s.m.ok(err)
		link, page = response.Request.URL.String(), must(io.ReadAll(response.Body))
		s.m.ok(response.Body.Close())
	}
	s.m.has(string(page), `<main class="done">`)
	return string(page)
}

// keyring starts a bus that can launch nothing, with GNOME's keyring on it.
func (m *machine) keyring() {
	m.Helper()
	m.onlyLinux()
	m.ok(os.WriteFile(m.home+"/bus.conf", fmt.Appendf(nil, `<busconfig><type>session</type><listen>unix:path=%s/bus</listen>
<policy context="default"><allow send_destination="*"/><allow receive_sender="*"/><allow own="*"/></policy></busconfig>`, m.home), 0o600))
	bus := m.command(m.program("dbus-daemon"), "--config-file=bus.conf", "--nofork", "--print-address")
	daemon := m.command(m.program("gnome-keyring-daemon"), "--foreground", "--unlock", "--components=secrets")
	daemon.Stdin = strings.NewReader("password")
	ask := m.program("dbus-send")
	address := bufio.NewReader(must(bus.StdoutPipe()))
	m.background(bus)
	must(address.ReadString('\n'))
	m.background(daemon)
	m.eventually("the keyring is unlocked", func() bool {
		out, _ := m.command(ask, "--session", "--print-reply", "--dest=org.freedesktop.secrets", "/org/freedesktop/secrets/collection/login",
			"org.freedesktop.DBus.Properties.Get", "string:org.freedesktop.Secret.Collection", "string:Locked").Output()
		return bytes.Contains(out, []byte("false"))
	})
}

// onlyLinux guards a test of the keyring: elsewhere, it would be the user's own.
func (m *machine) onlyLinux() {
	if runtime.GOOS != "linux" {
		m.Skip("only Linux can give a test a keyring of its own")
	}
}

func (m *machine) background(cmd *exec.Cmd) {
	m.ok(cmd.Start())
	m.Cleanup(func() { _, _ = cmd.Process.Kill(), cmd.Wait() })
}
