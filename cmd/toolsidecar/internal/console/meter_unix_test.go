//go:build unix

package console

import (
	"bufio"
	"errors"
	"strings"
	"testing"

	"github.com/creack/pty"

	"github.com/toolsidecar/toolsidecar/protocol"
)

func TestTheBarKeepsToOneLine(t *testing.T) {
	screen, terminal, err := pty.Open()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = errors.Join(screen.Close(), terminal.Close()) })
	if err := pty.Setsize(terminal, &pty.Winsize{Rows: 24, Cols: 60}); err != nil {
		t.Fatal(err)
	}
	m := NewMeter(terminal)
	m.Update(protocol.InitJob{Tool: "docs", State: protocol.InitPending})
	m.Update(protocol.InitJob{Tool: "docs", State: protocol.InitInProgress, Message: "\x1b[2J\n休假政策休假政策.md", Progress: protocol.InitProgress{DocumentsProcessed: 1, TotalDocuments: 4}})
	m.Show()
	m.Update(protocol.InitJob{Tool: "docs", State: protocol.InitCompleted})
	_, _ = terminal.WriteString("$")

	const line = `docs [######                  ]  25% 1/4 \u001b[2J\n休假`
	got, err := bufio.NewReader(screen).ReadString('$')
	if want := "\r\r" + line + "\r" + strings.Repeat(" ", len(line)) + "\r$"; err != nil || got != want {
		t.Errorf("got %q (%v), want %q", got, err, want)
	}
}
