//go:build unix

package command

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"net"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/toolsidecar/toolsidecar/dyntools"
	"github.com/toolsidecar/toolsidecar/dyntools/internal/launch"
	"github.com/toolsidecar/toolsidecar/protocol"
)

// wary is a script that outlives SIGTERM, and acts when its question fails.
const wary = `exec 9>trace; trap : TERM; "$TOOLSIDECAR" ask Proceed? || echo default >&9; echo on >&9`

func submit(value string) protocol.Answer {
	return protocol.Answer{Action: protocol.Submit, Value: json.RawMessage(value)}
}

func TestAsk(t *testing.T) {
	h := newHost(t, script(`"$TOOLSIDECAR" ask Region? eu us
		"$TOOLSIDECAR" ask -schema '{"type":"object","properties":{"n":{"type":"integer"}}}' Count?
		"$TOOLSIDECAR" ask Sure? 2>&1 || echo "exit $?"`))
	call := h.submit(`{}`)
	text := next(h, h.questions)
	if text.Title != "Region?" || text.Kind != protocol.KindText || !slices.Equal(text.Choices, []string{"eu", "us"}) {
		t.Errorf("asked %+v", text)
	}
	h.answer(text, submit(`"é $(id)"`))
	h.answer(next(h, h.questions), submit(`{"n":9007199254740993}`))
	h.answer(next(h, h.questions), protocol.Answer{Action: protocol.Deny, Reason: "not today"})
	h.succeeds(call, "é $(id)\n{\"n\":9007199254740993}\nThe request was denied. Reason: not today\nexit 1\n")
}

func TestAnswersReachTheirOwnCalls(t *testing.T) {
	h := newHost(t, script(`"$TOOLSIDECAR" ask Which?`))
	calls := map[string]<-chan outcome{"1": h.submit(`{}`), "2": h.submit(`{}`), "3": h.submit(`{}`)}
	for _, question := range slices.Backward([]protocol.Interaction{next(h, h.questions), next(h, h.questions), next(h, h.questions)}) {
		h.answer(question, submit(`"`+question.CallID+`"`))
		h.succeeds(calls[question.CallID], question.CallID+"\n")
	}
}

func TestFaultyQuestions(t *testing.T) {
	for args, want := range map[string]string{
		`' '`: "the question is empty", `-schema '{' Q`: "not JSON", `-schema '{"type":"string"}' Q`: "the form's schema",
		`-schema '{"type":"object"}' Q a`: "not both",
	} {
		h := newHost(t, script(`"$TOOLSIDECAR" ask `+args))
		h.fails(h.submit(`{}`), "exit code 1", want)
	}
}

func TestWithoutAsksOnlyProgressWorks(t *testing.T) {
	config := script(`"$TOOLSIDECAR" progress one && "$TOOLSIDECAR" progress two && "$TOOLSIDECAR" ask Q`)
	config.Asks = false
	h := newHost(t, config)
	h.fails(h.submit(`{}`), "asks = true")
	if got := next(h, h.progress) + next(h, h.progress); got != "onetwo" || len(h.questions) > 0 {
		t.Errorf("progress %q, %d questions", got, len(h.questions))
	}
}

func TestAStopIsNoAnswer(t *testing.T) {
	for name, c := range map[string]struct {
		script string
		limit  time.Duration
	}{
		"the leader outlives SIGTERM": {wary, 2 * time.Second},
		"a child outlives the leader": {"(" + wary + ") & wait", 0},
	} {
		t.Run(name, func(t *testing.T) {
			h := newHostWith(t, dyntools.Options{LifecycleTimeout: c.limit}, script(c.script))
			trace, call := h.watch(), h.submit(`{}`)
			next(h, h.questions)
			h.interrupt(call)
			h.traced(trace, "")
		})
	}
}

func TestAQuestionAfterTheStopGetsNoReply(t *testing.T) {
	h := newHostWith(t, dyntools.Options{LifecycleTimeout: 2 * time.Second}, script(`exec 9>trace
		trap 'echo asking >&9; "$TOOLSIDECAR" ask Undo? || echo default >&9' TERM; "$TOOLSIDECAR" progress ready & read _ <gate`))
	h.gate()
	trace, call := h.watch(), h.submit(`{}`)
	next(h, h.progress)
	h.interrupt(call)
	if h.traced(trace, "asking\n"); len(h.questions) > 0 {
		t.Error("a person was asked")
	}
}

func TestACrashIsNoAnswer(t *testing.T) {
	h := &host{T: t, cwd: t.TempDir()}
	trace := h.watch()
	self, err := os.Executable()
	h.must(err)
	cmd := exec.Command(self, "host", "("+wary+") & wait")
	cmd.Dir = h.cwd
	if output, _ := cmd.CombinedOutput(); cmd.ProcessState.ExitCode() != -1 {
		t.Fatalf("the host was not killed: %s", output)
	}
	h.traced(trace, "")
}

func TestAQuestionThatCannotBePutStopsTheCommand(t *testing.T) {
	h := newHostWith(t, dyntools.Options{QuestionLimit: 1}, script(`if mkdir first; then "$TOOLSIDECAR" ask Q; else (`+wary+`) fi`))
	trace := h.watch()
	h.submit(`{}`)
	next(h, h.questions)
	if got := next(h, h.submit(`{}`)); got.Success {
		t.Errorf("got %q", got.Text())
	}
	h.traced(trace, "")
}

func TestAQuestionDoesNotOutliveItsCommand(t *testing.T) {
	h := newHost(t, script("("+wary+") & read _ <gate; echo done"))
	trace, pass, call := h.watch(), h.gate(), h.submit(`{}`)
	next(h, h.questions)
	pass()
	h.succeeds(call, "done\n")
	h.traced(trace, "")
	if settled := next(h, h.settled); settled.Outcome != protocol.Cancelled {
		t.Errorf("settled as %+v", settled)
	}
}

func TestAHelperThatGoesWithdrawsItsQuestion(t *testing.T) {
	h := newHost(t, script(`"$TOOLSIDECAR" ask First? & read _ <gate; kill -s KILL $!; "$TOOLSIDECAR" ask Second?`))
	pass, call := h.gate(), h.submit(`{}`)
	first := next(h, h.questions)
	pass()
	if settled := next(h, h.settled); settled.ID != first.ID || settled.Outcome != protocol.Cancelled {
		t.Errorf("settled as %+v", settled)
	}
	h.answer(next(h, h.questions), submit(`"yes"`))
	h.succeeds(call, "yes\n")
}

func TestTheChannelRefusesAllElse(t *testing.T) {
	h := newHost(t, script(`"$TOOLSIDECAR" progress "$TOOLSIDECAR_CHANNEL"; read _ <gate`))
	pass, call := h.gate(), h.submit(`{}`)
	channel := next(h, h.progress)
	token, address, _ := strings.Cut(channel, ":")
	for message, want := range map[string]string{
		`{"token":"wrong","text":"x"}`: "has ended", `{"method":"shutdown"}`: "has ended", "nonsense\n": "malformed",
		`{"token":"` + token + `","text":"` + strings.Repeat("x", requestLimit): "too large",
	} {
		conn, err := net.Dial("unix", address)
		h.must(err)
		_, _ = io.WriteString(conn, message) // it may hang up first
		if got, _ := io.ReadAll(conn); !strings.Contains(string(got), want) {
			t.Errorf("%.40q gets %q, want %q", message, got, want)
		}
		h.must(conn.Close())
	}
	t.Setenv(launch.ChannelVariable, channel)
	if err := Progress(t.Context(), strings.Repeat("x", requestLimit)); err == nil || !strings.Contains(err.Error(), "256 KiB") {
		t.Errorf("a long message gives %v", err)
	}
	h.must(Progress(t.Context(), "in time"))
	pass()
	h.succeeds(call, "The command succeeded, with nothing on stdout.")
	if err := Progress(t.Context(), "too late"); err == nil || err.Error() != callEnded {
		t.Errorf("an ended call's token gives %v", err)
	}
	if got := next(h, h.progress); got != "in time" || len(h.progress) > 0 {
		t.Errorf("progress %q, and %d more", got, len(h.progress))
	}
}

func TestALostConnectionBlocksTheHelper(t *testing.T) {
	listener, err := listen()
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = listener.Close() }()
	go func() {
		if conn, err := listener.Accept(); err == nil {
			_ = conn.Close()
		}
	}()
	ctx, cancel := context.WithTimeout(t.Context(), 100*time.Millisecond)
	defer cancel()
	if _, err := await(ctx, listener.Addr().String(), []byte("{}")); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("got %v", err)
	}
}

func TestOutsideACommand(t *testing.T) {
	t.Setenv(launch.ChannelVariable, "")
	_, err := Ask(t.Context(), Question{Text: "Q"})
	for _, err := range []error{err, Progress(t.Context(), "x")} {
		if err == nil || !strings.Contains(err.Error(), "only inside a command tool") {
			t.Errorf("got %v", err)
		}
	}
}
