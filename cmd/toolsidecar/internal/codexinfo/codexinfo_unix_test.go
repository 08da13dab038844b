//go:build unix

package codexinfo

import (
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
)

func writeCodex(t *testing.T, script string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "codex")
	if err := os.WriteFile(path, []byte(script), 0o700); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestAnOddCodexGetsANote(t *testing.T) {
	for script, want := range map[string]string{
		"#!/bin/sh\necho 'node is too old' >&2; exit 3": "exit status 3: node is too old",
		"#!/bin/sh\nyes | head -c 5000000":              `printed "y y y`,
		"#!/bin/sh\ncat":                                `printed ""`,
		"#!/no/such/shell\n":                            "its --version failed",
	} {
		got := Inspect(t.Context(), writeCodex(t, script))
		if got.Path == "" || got.Version != "" || !strings.Contains(got.Note, want) || len(got.Note) > 400 {
			t.Errorf("%q gives %+v", script, got)
		}
	}
}

func TestAHangingCodexIsEndedWithItsChild(t *testing.T) {
	path := writeCodex(t, "#!/bin/sh\nsleep 600 >\"$0.pipe\" &\nwait\n")
	if err := syscall.Mkfifo(path+".pipe", 0o600); err != nil {
		t.Fatal(err)
	}
	ctx, giveUp := context.WithCancelCause(t.Context())
	defer giveUp(nil)
	reports := make(chan Report, 1)
	go func() { reports <- Inspect(ctx, path) }()

	pipe, err := os.Open(path + ".pipe") // It opens when the child has started, and ends when that has.
	if err != nil {
		t.Fatal(err)
	}
	giveUp(errors.New("time is up"))
	if got := <-reports; got.Version != "" || !strings.Contains(got.Note, "time is up") {
		t.Errorf("the report is %+v", got)
	}
	if _, err := io.ReadAll(pipe); errors.Join(err, pipe.Close()) != nil {
		t.Fatal(err)
	}
}
