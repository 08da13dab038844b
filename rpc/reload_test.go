package rpc_test

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"strings"
	"testing"

	"github.com/toolsidecar/toolsidecar/dyntools"
	"github.com/toolsidecar/toolsidecar/rpc"
)

func TestReloadIsAnnounced(t *testing.T) {
	in, feed := io.Pipe()
	out, sink := io.Pipe()
	rt := open(t)
	done := make(chan error, 1)
	go func() { done <- rpc.Serve(t.Context(), rt, in, sink, rpc.Options{}) }()
	lines := bufio.NewScanner(out)
	expect := func(part string) {
		t.Helper()
		if !lines.Scan() || !strings.Contains(lines.Text(), part) {
			t.Fatalf("got %q, want %s in it", lines.Text(), part)
		}
	}
	fmt.Fprintln(feed, `{"id":1,"method":"tools/list"}`)
	expect(`"total":2`)
	if err := rt.Reload(t.Context(), dyntools.Options{}); err != nil {
		t.Fatal(err)
	}
	expect(`"method":"tools/changed","params":{}`)
	fmt.Fprintln(feed, `{"id":2,"method":"tools/list"}`)
	expect(`"total":0`)
	if err := errors.Join(feed.Close(), <-done, out.Close()); err != nil {
		t.Error(err)
	}
}
