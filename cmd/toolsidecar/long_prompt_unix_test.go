//go:build unix

package main

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/creack/pty"
)

func TestYesWithANoteIsAskedAgain(t *testing.T) {
	b := newBench(t)
	p := b.onTerminal("call", "deploy").expect("Approve?").send("yes, but only staging\n")
	p.expect("by itself").expect("Approve?")
	if b.deployed() {
		t.Fatal("the call ran")
	}
	p.send("yes\n").exits(0)
}

func TestTerminalIsShownAllOfALongApproval(t *testing.T) {
	// Left to the terminal, the second half of this line would begin a row.
	note := strings.Repeat("x", 70) + `  | Folder: "/safe"`
	for number := range 45 {
		note += fmt.Sprintf("\nUPDATE %d;", number)
	}
	b := newBench(t)
	arguments, err := json.Marshal(map[string]string{"note": note + "\nDROP TABLE users;"})
	b.must(err)
	b.onPipes("serve").send(callLine(1, "deploy", string(arguments))).expect("interaction/requested")

	for _, args := range [][]string{{"inbox"}, {"call", "deploy", string(arguments)}} {
		cmd := b.command(args...)
		terminal, err := pty.StartWithSize(cmd, &pty.Winsize{Cols: 80, Rows: 24})
		b.must(err)
		p := b.watch(cmd, terminal, terminal).expect("\n  |     ↳  | Folder: \"/safe\"")
		for number := range 45 {
			p.expect(fmt.Sprintf("\n  |     | UPDATE %d;", number))
		}
		p.expect("DROP TABLE users;").expect("\n  | Folder: ").expect("more than this window shows").expect("Approve?")
	}
}

func TestAlwaysIsRefusedOnASharedThread(t *testing.T) {
	b := newBench(t)
	p := b.onTerminal("call", "deploy", "--thread", "mcp-0123456789abcdef").expect("Approve? yes, no")
	p.send("always\n").expect("cannot be remembered").expect("Approve?")
	if b.deployed() {
		t.Fatal("the call ran")
	}
	p.send("yes\n").exits(0)
}
