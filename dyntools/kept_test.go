package dyntools_test

import (
	"context"
	"io"
	"os"
	"strings"
	"testing"

	"github.com/toolsidecar/toolsidecar/dyntools"
	"github.com/toolsidecar/toolsidecar/protocol"
)

func saying(name string, result dyntools.Result, options ...dyntools.Option) *dyntools.Tool {
	run := func(context.Context, *dyntools.Call, none) (dyntools.Result, error) { return result, nil }
	return dyntools.Func(name, "", run, options...)
}

func (h *host) keptText(output *protocol.KeptOutput) string {
	h.Helper()
	equal(h, output != nil, true)
	var text strings.Builder
	is(h, h.CopyOutput(h.Context(), &text, dyntools.OutputCopy{ID: output.ID}), nil)
	return text.String()
}

func TestTextOfAFunctionIsKeptOnlyIfItMayBeCut(t *testing.T) {
	long := strings.Repeat("x", 1<<20)
	short := strings.Repeat("line\n", 600)
	state := statePath(t)
	h := newHost(t, dyntools.Options{State: state},
		saying("long", dyntools.Text(long)), saying("short", dyntools.Text(short)), saying("over", dyntools.Text(long+"y")))
	h.call("t/1/a", "long", "{}").succeeds(t, long)
	_, err := os.Stat(state + "-output")
	is(t, err, os.ErrNotExist)

	over := h.call("t/1/b", "over", "{}")
	equal(t, h.keptText(over.Kept), long+"y")
	equal(t, strings.HasPrefix(over.Text(), over.Kept.Line()), true)

	behindCodex := func(tool string, limit int) protocol.CallResult {
		p := params("t/2/"+tool, tool, "{}")
		p.HostCuts = true
		p.HostLimit = limit
		result, err := h.Call(t.Context(), p)
		is(t, err, nil)
		return result
	}
	equal(t, behindCodex("long", 48_000).Text(), long)
	equal(t, h.keptText(behindCodex("long", 48_000).Kept), long)
	equal(t, h.keptText(behindCodex("short", 2400).Kept), short)
	page := behindCodex(protocol.ToolReadOutput, 2400)
	contains(t, page.Text(), "1: line\n", "Go on with offset")
	equal(t, len(page.Text()) < 2400 && page.Kept == nil, true)
}

func TestAllTextsOfAServerAreKept(t *testing.T) {
	long := strings.Repeat("x", 6000)
	wrapped := dyntools.Wrapped(protocol.MCPTool{})
	image := dyntools.Content{MediaType: "image/png", Data: []byte("png")}
	file := dyntools.Content{MediaType: "text/plain", Data: []byte(long)}
	value := `{"a":"` + long + long + `"}`
	h := newHost(t, dyntools.Options{},
		saying("parts", dyntools.Result{Content: []dyntools.Content{{Text: long}, image, file}}, wrapped),
		saying("value", dyntools.JSON([]byte(value)), wrapped),
		saying("empty", dyntools.Result{}, wrapped))
	parts := h.call("t/1/a", "parts", "{}")
	equal(t, len(parts.ContentItems), 3)
	equal(t, h.keptText(parts.Kept), long+"\n"+long)
	equal(t, h.keptText(h.call("t/1/b", "value", "{}").Kept), value)
	h.call("t/1/c", "empty", "{}").succeeds(t, "The tool succeeded, with no output.")
}

func TestCaptureThatOverflowsIsKeptWhole(t *testing.T) {
	var secrets dyntools.Secrets
	secrets.Add("hunter2")
	write := func(_ context.Context, call *dyntools.Call, _ none) (dyntools.Result, error) {
		capture := call.NewCapture()
		for range 1000 {
			_, _ = io.WriteString(capture, "ter2 and hun")
		}
		return dyntools.Result{Content: []dyntools.Content{capture.Text()}}, nil
	}
	h := newHost(t, dyntools.Options{OutputLimit: 100, Secrets: &secrets}, dyntools.Func("write", "", write))
	equal(t, h.keptText(h.call("t/1/a", "write", "{}").Kept), "ter2 and "+strings.Repeat("[masked] and ", 999)+"hun")
}

func TestProgramGetsStdoutAlone(t *testing.T) {
	printing := func(name, stdout, stderr string) *dyntools.Tool {
		return dyntools.Func(name, "", func(_ context.Context, call *dyntools.Call, _ none) (dyntools.Result, error) {
			transcript := call.NewTranscript(dyntools.TranscriptOptions{})
			_, _ = io.WriteString(transcript.Stdout(), stdout)
			_, _ = io.WriteString(transcript.Stderr(), stderr)
			transcript.Close()
			return transcript.Success("It succeeded."), nil
		}, programmatic())
	}
	h := newHost(t, dyntools.Options{}, runner(),
		printing("empty", "", ""), printing("warns", "rows", "warning"), printing("noisy", "rows", strings.Repeat("w", 20_000)))
	for name, want := range map[string]string{"empty": `""`, "warns": `"rows"`, "noisy": `"rows"`} {
		h.call("t/1/"+name, "run", `{"Steps":[["`+name+`"]]}`).succeeds(t, want)
	}
}

func TestOwnToolsAreNotCutByASmallLimit(t *testing.T) {
	g := newGate()
	long := func(ctx context.Context, call *dyntools.Call) (string, error) {
		_, err := g.hold(ctx, call)
		return strings.Repeat("line\n", 600), err
	}
	h := newHost(t, dyntools.Options{OutputLimit: 300}, atOnce("long", long))
	job := h.call("t/1/a", "long", "{}").handle(t)
	close(g.open)
	status := h.call("t/1/b", protocol.ToolJobStatus, aboutJob(job, 60))
	equal(t, status.Kept, nil)
	contains(t, status.Text(), "3000 bytes", `"status":"completed"`)
	for _, place := range []string{"t/1/c", "t/1/d"} {
		contains(t, h.call(place, protocol.ToolReadOutput, "{}").Text(), "from long: 600 lines")
	}
}

func TestEmptyOutputOfARunningJobSaysThatMoreMayCome(t *testing.T) {
	pass := func(_ context.Context, _ *dyntools.Call, output dyntools.Output) (dyntools.Output, error) {
		return output, nil
	}
	g := newGate()
	h := newHost(t, dyntools.Options{}, atOnce("guarded", g.hold, dyntools.OutputGuardrail(pass)))
	job := h.call("t/1/a", "guarded", "{}").handle(t)
	contains(t, h.call("t/1/b", protocol.ToolReadOutput, `{"job":"`+job+`"}`).Text(), "still running", "empty so far")
	close(g.open)
	h.completes(job, protocol.CallCompleted, "through")
}

func TestFollowerIsToldThatAJobWasStopped(t *testing.T) {
	h := newHost(t, dyntools.Options{}, atOnce("held", newGate().hold))
	job := h.call("t/1/a", "held", "{}").handle(t)
	var states []protocol.CallState
	onState := func(state protocol.CallState) {
		states = append(states, state)
		if !state.Ended() {
			h.call("t/1/b", protocol.ToolJobStop, `{"job":"`+job+`"}`)
		}
	}
	is(t, h.CopyOutput(t.Context(), io.Discard, dyntools.OutputCopy{ID: job, Follow: true, OnState: onState}), nil)
	equal(t, states[len(states)-1], protocol.CallUnknown)
}
