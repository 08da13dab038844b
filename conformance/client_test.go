//go:build unix

package conformance

import (
	"errors"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/toolsidecar/toolsidecar/conformance/internal/sidecar"
)

type object = map[string]any

// newWorkspace returns a folder with the common tools, after some settings.
func newWorkspace(t *testing.T, settings string) string {
	t.Helper()
	dir := t.TempDir()
	check(t, os.WriteFile(filepath.Join(dir, "settings.toml"), []byte(settings), 0o666))
	check(t, furnish(dir))
	return dir
}

func effectsIn(t *testing.T, dir string) []string {
	t.Helper()
	content, err := os.ReadFile(filepath.Join(dir, "effects"))
	check(t, err)
	return strings.Fields(string(content))
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// client is a Go test's end of one sidecar.
type client struct {
	*sidecar.Process
	t *testing.T
}

func serve(t *testing.T, dir string) client {
	t.Helper()
	cmd := exec.Command(sidecar.Binary(t), "serve")
	cmd.Dir, cmd.Env = dir, environment(dir)
	process, err := sidecar.Start(cmd)
	check(t, err)
	t.Cleanup(func() {
		if process.Close(); t.Failed() {
			t.Logf("stderr: %s", process.Stderr())
		}
	})
	return client{process, t}
}

func callParams(thread, turn, id, tool string, arguments object) object {
	return object{"threadId": thread, "turnId": turn, "callId": id, "tool": tool, "arguments": arguments}
}

func (c client) send(id any, method string, params any) {
	c.t.Helper()
	check(c.t, c.Send(id, method, params))
}

// call calls a common tool in the turn "u", with id for each of its names.
func (c client) call(id, thread, tool string) {
	c.t.Helper()
	c.send(id, "item/tool/call", callParams(thread, "u", id, tool, object{"name": id}))
}

func (c client) next() sidecar.Message {
	c.t.Helper()
	m, err := c.Next()
	check(c.t, err)
	return m
}

// expect wants the very next message to fit a pattern.
func (c client) expect(pattern string) captures {
	c.t.Helper()
	m := c.next()
	captured, err := match(pattern, m.Line)
	if err != nil {
		c.t.Fatalf("%v\nin %.600s", err, m.Line)
	}
	return captured
}

// rest ends stdin, and returns what is written before a clean exit.
func (c client) rest() (messages []sidecar.Message) {
	c.t.Helper()
	check(c.t, c.CloseInput())
	m, err := c.Next()
	for ; err == nil; m, err = c.Next() {
		messages = append(messages, m)
	}
	if !errors.Is(err, io.EOF) {
		c.t.Fatal(err)
	}
	if code, err := c.Wait(); code != 0 || err != nil {
		c.t.Fatalf("exit code %d, %v", code, err)
	}
	return messages
}

// finish wants status to reach all 0, and no other message before a clean exit.
func (c client) finish() {
	c.t.Helper()
	check(c.t, eventually(func() error {
		c.send("status", "status", nil)
		m := c.next()
		if string(m.ID) != `"status"` {
			c.t.Fatalf("unexpected message: %.600s", m.Line)
		}
		_, err := match(atRest, string(m.Result))
		return err
	}))
	if rest := c.rest(); len(rest) > 0 {
		c.t.Fatalf("unexpected message: %.600s", rest[0].Line)
	}
}
