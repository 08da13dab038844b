//go:build unix

package main

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"syscall"
	"testing"
	"time"
)

// heldJob gives the bench one tool, docs, whose job waits for its download until
// release is called. began waits for a job to come that far.
func (b bench) heldJob() (began, release func()) {
	held, open := make(chan struct{}, 16), make(chan struct{})
	origin := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		held <- struct{}{}
		select {
		case <-open:
			fmt.Fprint(w, "A sabbatical lasts six weeks.\n")
		case <-r.Context().Done():
		}
	}))
	b.Cleanup(origin.Close)
	config := fmt.Sprintf("[tools.docs]\ntype = 'vectorstore'\ndescription = 'Search.'\nsource = '%s/leave.md'\n", origin.URL)
	b.must(os.WriteFile(filepath.Join(b.dir, "c.toml"), []byte(config), 0o600))
	return func() {
		select {
		case <-held:
		case <-time.After(patience):
			b.Fatal("no download began")
		}
	}, func() { close(open) }
}

func TestInitOnATerminal(t *testing.T) {
	b := newBench(t)
	_, release := b.heldJob()
	b.onTerminal("init").expect("\rdocs [").send(ctrlC).expect("docs: failed").expect("interrupted").exits(1)
	b.says("docs: failed", "init", "--status")

	p := b.onTerminal("call", "docs", `{"query": "sabbatical"}`).expect("The call started an init job").expect("\rdocs [")
	release()
	p.expect("\rdocs: completed")
	b.says("six weeks", "call", "docs", `{"query": "sabbatical"}`)
}

func TestInitOverHTTP(t *testing.T) {
	b := newBench(t)
	began, _ := b.heldJob()
	p, url := b.serveHTTP(nil, "")
	b.answers(201, `"tool_name":"docs"`, "POST", url+"/tools/docs/init", "")
	began()
	b.answers(200, `{"name":"docs","type":"vectorstore","supports_init":true,"init_status":"in_progress"}`, "GET", url+"/tools", "")
	b.must(p.cmd.Process.Signal(syscall.SIGTERM))
	p.exits(0)
	b.says("shut down", "init", "--status")
}

func TestAnMCPHostDoesNotWaitForAJob(t *testing.T) {
	b := newBench(t)
	began, _ := b.heldJob()
	p := b.onPipes("mcp").send(`{"jsonrpc":"2.0","id":1,"method":"initialize","params":{"protocolVersion":"2025-06-18","capabilities":{},"clientInfo":{"name":"test","version":"1"}}}` + "\n")
	p.expect(`"id":1`).send(`{"jsonrpc":"2.0","method":"notifications/initialized"}` + "\n")
	p.send(`{"jsonrpc":"2.0","id":2,"method":"tools/call","params":{"name":"docs","arguments":{"query":"sabbatical"}}}` + "\n").expect(`"id":2`)
	began()
	b.must(p.in.Close())
	p.exits(0)
	b.says("shut down", "init", "--status")
}
