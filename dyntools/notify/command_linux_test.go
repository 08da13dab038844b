package notify

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/toolsidecar/toolsidecar/protocol"
)

func runScript(ctx context.Context, dir, script string) error {
	config := CommandConfig{Command: []string{"sh", "-c", script}, Dir: dir, Env: map[string]string{"SET": "yes"}}
	target, err := Command(config)
	if err != nil {
		return err
	}
	return target.Send(ctx, protocol.Notification{ID: "msg_1"})
}

func TestOnlyExitCodeZeroHasArrived(t *testing.T) {
	for script, want := range map[string]string{
		`grep -q '"id":"msg_1"' && [ "$SET" = yes ]`: "<nil>",
		"true":                                "<nil>",
		"sleep 1 &":                           "<nil>",
		"echo out; echo no >&2; exit 3":       "exit status 3: no",
		"printf 'long %02000d' 1 >&2; exit 1": "exit status 1: long …",
	} {
		if got := fmt.Sprint(runScript(t.Context(), t.TempDir(), script)); got != want {
			t.Errorf("%s: got %s, want %s", script, got, want)
		}
	}
}

func TestPassedVariablesAreMaskedInAFailure(t *testing.T) {
	t.Setenv("PAGER_TOKEN", "hunter2222")
	words := []string{"sh", "-c", `echo "refused $PAGER_TOKEN" >&2; exit 1`}
	target, err := Command(CommandConfig{Command: words, PassEnv: []string{"PAGER_TOKEN"}})
	if err != nil {
		t.Fatal(err)
	}
	if got := fmt.Sprint(target.Send(t.Context(), protocol.Notification{})); got != "exit status 1: refused [masked]" {
		t.Errorf("got %s", got)
	}
}

func TestAProgramIsFoundInItsFolder(t *testing.T) {
	dir := t.TempDir()
	if err := os.Symlink("/bin/sh", filepath.Join(dir, "sh")); err != nil {
		t.Fatal(err)
	}
	words := []string{"./sh", "-c", `echo "$1" >&2; exit 1`, "", "$HOME"}
	target, err := Command(CommandConfig{Command: words, Dir: dir})
	if err != nil {
		t.Fatal(err)
	}
	if err := target.Send(t.Context(), protocol.Notification{}); !strings.HasSuffix(fmt.Sprint(err), ": $HOME") {
		t.Errorf("got %v", err)
	}
}

func TestACommandIsKilledWithItsChildren(t *testing.T) {
	dir := t.TempDir()
	pipe := filepath.Join(dir, "pipe")
	if err := syscall.Mkfifo(pipe, 0o600); err != nil {
		t.Fatal(err)
	}
	ctx, cancel := context.WithCancelCause(t.Context())
	defer cancel(nil)
	sent := make(chan error, 1)
	go func() { sent <- runScript(ctx, dir, "trap '' TERM; sleep 1000 > pipe & wait") }()
	child, err := os.Open(pipe) // It returns once the child runs.
	if err != nil {
		t.Fatal(err)
	}
	defer child.Close() //nolint:errcheck // only read
	late := errors.New("too late")
	cancel(late)
	if err := <-sent; !errors.Is(err, late) {
		t.Errorf("got %v", err)
	}
	if _, err := io.ReadAll(child); err != nil { // It returns once the child has died.
		t.Error(err)
	}
}
