package main

import (
	"io"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/toolsidecar/toolsidecar/protocol"
)

// The test runs itself as the process whose stdin is read, with each wait in the poller.
func TestHostInputGivesAllOfStdin(t *testing.T) {
	if os.Getenv("COPY_HOST_INPUT") != "" {
		in := newHostInput(func() protocol.Status { return protocol.Status{Tasks: 2} })
		if polled, ok := in.(*hostInput); ok {
			polled.wait = time.Hour
		}
		_, err := io.Copy(os.Stdout, in)
		if err != nil {
			t.Fatal(err)
		}
		os.Exit(0)
	}
	t.Run("a pipe", func(t *testing.T) {
		cmd := copier(t)
		in, _ := cmd.StdinPipe()
		out, _ := cmd.StdoutPipe()
		if err := cmd.Start(); err != nil {
			t.Fatal(err)
		}
		for _, sent := range strings.Fields(strings.Repeat("a b c ", 10)) {
			got := make([]byte, 1)
			_, _ = io.WriteString(in, sent)
			if _, err := out.Read(got); err != nil || string(got) != sent {
				t.Fatalf("sent %q, and got %q: %v", sent, got, err)
			}
		}
		_ = in.Close()
		if err := cmd.Wait(); err != nil {
			t.Error(err)
		}
	})
	t.Run("a file", func(t *testing.T) {
		cmd := copier(t)
		file, err := os.Open("stdin_linux_test.go")
		if err != nil {
			t.Fatal(err)
		}
		defer file.Close() //nolint:errcheck // It is only read.
		cmd.Stdin = file
		if out, err := cmd.Output(); err != nil || !strings.HasPrefix(string(out), "package main") {
			t.Errorf("got %.40q: %v", out, err)
		}
	})
}

func copier(t *testing.T) *exec.Cmd {
	cmd := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^TestHostInputGivesAllOfStdin$")
	cmd.Env = append(os.Environ(), "COPY_HOST_INPUT=1")
	return cmd
}
