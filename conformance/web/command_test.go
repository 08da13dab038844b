//go:build unix

package web

import (
	"encoding/json"
	"io/fs"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestNoTokenReachesAFileOrTheLog(t *testing.T) {
	m := newMachine(t)
	s := m.web("--log-level", "debug", "--config", "missing.toml")
	s.link()
	origin, code, _ := strings.Cut(s.linkFor(""), "/#code=")
	m.ok(s.stdin.Close()) // The server goes on without it.
	response, err := http.PostForm(origin+"/api/sign-in", url.Values{"code": {code}})
	m.ok(err)
	defer response.Body.Close()
	var session struct{ Token string }
	m.ok(json.NewDecoder(response.Body).Decode(&session))
	if session.Token == "" || len(response.Cookies()) > 0 {
		t.Fatalf("signing in gave %+v and the cookies %v", session, response.Cookies())
	}
	s.stop()

	written := s.stderr.String()
	m.has(written, "missing.toml")
	m.ok(filepath.WalkDir(m.home, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() {
			written += string(must(os.ReadFile(path)))
		}
		return err
	}))
	if strings.Contains(written, code) || strings.Contains(written, session.Token) {
		t.Error("a file or the log has a secret")
	}
}

func TestStartsWithAConfigThatHasPrograms(t *testing.T) {
	m := newMachine(t)
	config := filepath.Join(m.home, "programs.toml")
	const text = `programmatic = true
tools.nothing = { type = "command", description = "Do nothing.", command = ["true"], allowed_callers = ["programmatic"] }`
	m.ok(os.WriteFile(config, []byte(text), 0o600))
	s := m.web("--config", config)
	m.has(s.link(), "#code=")
	s.stop()
	if log := s.stderr.String(); strings.Contains(log, "config") {
		t.Errorf("the config was not used: %s", log)
	}
}

func TestUnsafeSetupsAreRefused(t *testing.T) {
	m := newMachine(t)
	for flags, cause := range map[string]string{
		"":                              "stdout is a file",
		"--addr 0.0.0.0:0":              "needs TLS",
		"--addr 8080":                   "HOST:PORT",
		"--tls-cert cert.pem":           "--tls-key",
		"--public-url http://team.test": "https://",
	} {
		cmd := m.command(strings.Fields("web " + flags)...)
		log := must(os.Create(filepath.Join(m.home, "log")))
		cmd.Stdout = log
		cmd.Stderr = log
		_ = cmd.Run()
		m.ok(log.Close())
		output := string(must(os.ReadFile(log.Name())))
		m.has(output, cause)
		if cmd.ProcessState.ExitCode() != 2 || strings.Contains(output, "#code") {
			t.Errorf("%s: %v: %s", flags, cmd.ProcessState, output)
		}
	}
}
