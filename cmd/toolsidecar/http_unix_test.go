//go:build unix

package main

import (
	"io"
	"net/http"
	"os"
	"regexp"
	"strings"
	"syscall"
	"testing"
)

// serveHTTP starts serve on a free port, and returns its URL. A nil stdin is the null device.
func (b bench) serveHTTP(stdin io.Reader, token string) (*process, string) {
	b.Helper()
	cmd := b.command("serve", "--http", "127.0.0.1:0")
	log, stderr, err := os.Pipe()
	b.must(err)
	cmd.Stdin, cmd.Stderr, cmd.Env = stdin, stderr, append(cmd.Env, tokenVariable+"="+token)
	b.must(cmd.Start())
	b.must(stderr.Close())
	p := b.watch(cmd, log, log).expect("serving HTTP")
	return p, regexp.MustCompile(`http://[\d.:]+`).FindString(p.seen)
}

func (b bench) answers(status int, text, method, url, token string) {
	b.Helper()
	request, err := http.NewRequestWithContext(b.Context(), method, url, nil)
	b.must(err)
	request.Header.Set("Authorization", "Bearer "+token)
	response, err := http.DefaultClient.Do(request)
	b.must(err)
	body, err := io.ReadAll(response.Body)
	if b.must(response.Body.Close()); response.StatusCode != status || !strings.Contains(string(body), text) {
		b.Fatalf("%s %s: got %d %s (%v), want %d with %s", method, url, response.StatusCode, body, err, status, text)
	}
}

func TestHTTPWithNoHostRunsUntilASignal(t *testing.T) {
	b := newBench(t)
	p, url := b.serveHTTP(nil, "sesame\n")
	b.answers(401, "", "GET", url+"/tools", "")
	b.answers(200, `{"name":"deploy","type":"command","supports_init":false,"init_status":null}`, "GET", url+"/tools", "sesame")
	b.onTerminal("serve", "--http", strings.TrimPrefix(url, "http://")).expect("address already in use").exits(1)
	b.answers(400, "nothing to prepare", "POST", url+"/tools/deploy/init", "sesame")
	b.must(p.cmd.Process.Signal(syscall.SIGTERM))
	p.exits(0)
}

func TestHTTPEndsWithItsHost(t *testing.T) {
	b := newBench(t)
	stdin, host, err := os.Pipe()
	b.must(err)
	p, url := b.serveHTTP(stdin, "")
	b.must(stdin.Close())
	b.answers(404, "no tool", "GET", url+"/tools/nobody/init", "")
	b.must(host.Close())
	p.exits(0)
}
