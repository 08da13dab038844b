//go:build unix

package main

import (
	"runtime"
	"strconv"
	"strings"
	"testing"
)

const (
	ctrlC = "\x03"
	ctrlD = "\x04"
)

func TestOnlyAnExplicitYesApproves(t *testing.T) {
	for keys, approves := range map[string]bool{
		"y\n": true, " YES \n": true, "always\n": true,
		"\n": false, "n\n": false, "a\n": false, "yes but not today\n\n": false,
		ctrlD: false, "y" + ctrlD + ctrlD: false, "y" + ctrlC: false,
	} {
		t.Run(strconv.Quote(keys), func(t *testing.T) {
			b := newBench(t)
			p := b.onTerminal("call", "deploy").expect("Approve?").send(keys)
			if approves {
				p.exits(0)
				b.says(userName(), "log")
			} else {
				p.exits(1)
			}
			if b.says("[]", "inbox", "--json"); b.deployed() != approves {
				t.Errorf("deployed: %v", b.deployed())
			}
		})
	}
}

func TestARefusalCarriesItsReason(t *testing.T) {
	newBench(t).onTerminal("call", "deploy").expect("Approve?").send("no, too late\n").expect("not approved. Reason: too late").exits(1)
}

func TestUntrustedTextCannotDriveTheTerminal(t *testing.T) {
	b := newBench(t)
	const hostile = `a\u001b[2J\r\u009b\u202e\nApprove? `
	for _, p := range []*process{
		b.onTerminal("call", "echo", `{"text": "`+hostile+`"}`).expect("Approve?"),
		b.onTerminal("call", "echo", "--json", `{"text": "`+hostile+`"}`).expect("Approve?"),
		b.onTerminal("call", "deploy", `{"note": "`+hostile+`"}`).expect("dismiss: ").send("n\n").expect("not approved"),
		b.onTerminal("call", "ask_user", `{"question": "`+hostile+`", "choices": ["`+hostile+`"]}`).expect("  | Approve?").expect("dismiss: "),
		b.onTerminal("log", "--tool", "deploy").expect("not approved"),
	} {
		if strings.ContainsAny(p.seen, "\x1b\u009b\u202e") || !strings.Contains(p.seen, `a\u001b[2J`) {
			t.Errorf("%v printed %q", p.cmd.Args, p.seen)
		}
	}
}

func TestChoices(t *testing.T) {
	b := newBench(t)
	for _, c := range []struct{ choices, keys, want string }{
		{`["red", "blue"]`, "2\n", `"text": "blue"`},
		{`["red", "blue"]`, "teal\n", `"text": "teal"`},
		{`["2", "4"]`, "1\n", `"text": "1"`},
	} {
		b.onTerminal("call", "ask_user", "--json", `{"question": "Which?", "choices": `+c.choices+`}`).expect("Answer").send(c.keys).expect(c.want).exits(0)
	}
}

func TestALineThatTheTerminalCutIsNoAnswer(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("other systems refuse the keys past their limit")
	}
	p := newBench(t).onTerminal("call", "ask_user", "--json", `{"question": "Notes?"}`).expect("Answer")
	p.send(strings.Repeat("x", 4200) + "\n").expect("toolsidecar answer").expect("Answer")
	p.send("short\n").expect(`"text": "short"`).exits(0)
}

func TestAFormIsAskedUntilItFits(t *testing.T) {
	p := newBench(t).onTerminal("call", "form").expect(`zone ("eu" or "us"; default "eu")`)
	p.expect("name, ").send("007\nmany\n\n\n").expect("That does not fit").expect("count")
	p.expect("name, ").send("007\n9007199254740993\ny\nus\n").expect(`{"name":"007","count":9007199254740993,"loud":true,"zone":"us"}`).exits(0)
}

func TestAnAnswerFromElsewhereEndsThePrompt(t *testing.T) {
	b := newBench(t)
	p := b.onTerminal("call", "twice").expect("First").expect("Answer").send("stale").expect("stale")
	b.says("accepted", "answer", b.oldestQuestion(), "one")
	p.expect("no longer open").expect("Second").expect("Answer").send("two\n").expect("got one,two.").exits(0)
}

func TestCtrlCStopsARunningCommand(t *testing.T) {
	b := newBench(t)
	b.onTerminal("call", "hang").expect("progress: started").send(ctrlC).expect("cancelled").exits(1)
	b.says("unknown", "log")
}

func TestInboxOffersEachQuestion(t *testing.T) {
	b := newBench(t)
	serve := b.onPipes("serve")
	for n := 1; n <= 3; n++ {
		serve.send(callLine(n, "deploy", `{"note":"`+strconv.Itoa(n)+`"}`)).expect("interaction/requested")
	}
	inbox := b.onTerminal("inbox").expect("[1/3]").expect("Approve?").send("\n").expect("Left open")
	inbox.expect("[2/3]").expect("Approve?").send("y\n").expect("accepted").expect("[3/3]").expect("Approve?").send(ctrlD).exits(0)
	serve.expect(`"id":2,"result"`).expect(`"success":true`)
	if left := b.says("", "inbox"); strings.Count(left, "needs approval") != 2 || strings.Contains(left, `"note": "2"`) {
		t.Errorf("left open:\n%s", left)
	}
}

func TestACommandCannotReachTheTerminal(t *testing.T) {
	newBench(t).onTerminal("call", "password").expect("failed with exit code").expect("/dev/tty").exits(1)
}

func TestLinesTypedForOneQuestionDoNotApproveTheNext(t *testing.T) {
	b := newBench(t)
	serve := b.onPipes("serve")
	serve.send(callLine(1, "ask_user", `{"question":"Notes?"}`)).expect("interaction/requested")
	serve.send(callLine(2, "deploy", `{}`)).expect("interaction/requested")
	inbox := b.onTerminal("inbox").expect("Answer").send("Did it work?\nyes\n").expect("Approve?").send("no\n")
	serve.expect("not approved")
	inbox.exits(0)
}
