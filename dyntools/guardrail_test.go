package dyntools_test

import (
	"context"
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/toolsidecar/toolsidecar/dyntools"
	"github.com/toolsidecar/toolsidecar/protocol"
)

func TestInputGuardrailRunsOnBothSidesOfAnApproval(t *testing.T) {
	verdicts := make(chan error, 5)
	for _, err := range []error{errors.New("too early"), nil, errors.New("too late"), nil, nil} {
		verdicts <- err
	}
	h := newHost(t, dyntools.Options{}, tool("deploy", counter(), dyntools.Approval(),
		dyntools.InputGuardrail(func(context.Context, *dyntools.Call) error { return <-verdicts })))
	h.call("t/1/a", "deploy", "{}").fails(t, "guardrail", "too early")
	h.send("t/1/b", "deploy", "{}")
	h.answer(next[protocol.Interaction](h).ID, protocol.Submit, "")
	next[reply](h).fails(t, "too late")
	h.send("t/1/c", "deploy", "{}")
	h.answer(next[protocol.Interaction](h).ID, protocol.Submit, "")
	next[reply](h).succeeds(t, "run 1")
	equal(t, len(verdicts), 0)
}

func TestBrokenGuardrailRejects(t *testing.T) {
	hang := make(chan none)
	defer close(hang)
	for want, check := range map[string]func(context.Context, *dyntools.Call) error{
		"it broke":          func(context.Context, *dyntools.Call) error { panic("secret") },
		"no verdict":        func(context.Context, *dyntools.Call) error { <-hang; return nil },
		"verdict within 5":  func(ctx context.Context, _ *dyntools.Call) error { <-ctx.Done(); return nil },
		"may not ask quest": func(ctx context.Context, call *dyntools.Call) error { _, err := asker(ctx, call); return err },
	} {
		limit := dyntools.GuardrailTimeout(time.Minute)
		if strings.Contains(want, "verdict") {
			limit = dyntools.GuardrailTimeout(5 * time.Millisecond)
		}
		h := newHost(t, dyntools.Options{LifecycleTimeout: time.Second}, tool("in", mirror, limit, dyntools.Asks(), dyntools.InputGuardrail(check)),
			tool("out", mirror, limit, dyntools.OutputGuardrail(func(ctx context.Context, call *dyntools.Call, o dyntools.Output) (dyntools.Output, error) {
				return o, check(ctx, call)
			})))
		h.call("t/1/a", "in", "{}").fails(t, "did not run", want)
		equal(t, h.journal(), "a:failed")
		h.call("t/1/b", "out", "{}").fails(t, "withheld", want)
		equal(t, h.journal(), "a:failed b:failed")
	}
}

func TestOutputGuardrailSeesAllBeforeAnyCut(t *testing.T) {
	redact := dyntools.OutputGuardrail(func(_ context.Context, _ *dyntools.Call, o dyntools.Output) (dyntools.Output, error) {
		for i, piece := range o.Content {
			if strings.Contains(piece.Text, "forbidden") {
				return o, errors.New("not this " + string(o.Kind))
			}
			o.Content[i].Text = strings.ReplaceAll(piece.Text, "secret", "*")
		}
		return o, nil
	})
	h := newHost(t, dyntools.Options{OutputLimit: 200}, dyntools.Func("talk", "", func(ctx context.Context, call *dyntools.Call, a struct{ Way string }) (dyntools.Result, error) {
		capture := call.NewCapture()
		switch a.Way {
		case "panic":
			panic("a secret")
		case "resource":
			return dyntools.Media("text/plain", []byte("a secret")), nil
		case "middle":
			_, _ = capture.Write([]byte(strings.Repeat(" ", 5000) + "forbidden" + strings.Repeat(" ", 5000)))
			return dyntools.Result{Content: []dyntools.Content{capture.Text()}}, nil
		}
		call.Progress("forbidden")
		call.Progress("a secret")
		_, refused := call.AskText(ctx, "forbidden?")
		_, err := call.AskText(ctx, "a secret?", "secret")
		return dyntools.Result{}, errors.Join(err, refused, errors.New("secret"))
	}, dyntools.Asks(), redact))
	h.call("t/1/a", "talk", `{"Way":"panic"}`).fails(t, "panic: a *")
	h.call("t/1/b", "talk", `{"Way":"resource"}`).succeeds(t, "a *")
	h.call("t/1/c", "talk", `{"Way":"middle"}`).fails(t, "withheld its result: not this result")
	h.send("t/1/d", "talk", `{"Way":"chat"}`)
	equal(t, next[protocol.Progress](h).Message, "a *")
	i := next[protocol.Interaction](h)
	equal(t, i.Title+i.Choices[0], "a *?*")
	h.answer(i.ID, protocol.Submit, `""`)
	next[reply](h).fails(t, "withheld the question: not this question\n*")
	stored := wire(t, wait(t, h.Calls(protocol.CallListParams{})))
	equal(t, strings.Contains(stored, "secret") || strings.Contains(stored, "forbidden"), false)
}

func TestSchemaErrorQuotesNoPartOfASecret(t *testing.T) {
	secret, secrets := "sk-"+strings.Repeat("Ab3", 200), &dyntools.Secrets{}
	secrets.Add(secret)
	h := newHost(t, dyntools.Options{Secrets: secrets}, dyntools.Func("leak", "", func(context.Context, *dyntools.Call, none) (*dyntools.Result, error) {
		return new(dyntools.JSON([]byte(`{"v":"` + secret + `"}`))), nil
	}, dyntools.OutputSchema([]byte(`{"type":"object","additionalProperties":false,"properties":{"v":{"pattern":"^x$"}}}`))))
	h.call("t/1/a", "leak", "{}").fails(t, "does not fit", "v: '[masked]'")
}
