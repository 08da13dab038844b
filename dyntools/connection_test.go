package dyntools_test

import (
	"context"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"math/rand/v2"
	"net/url"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/toolsidecar/toolsidecar/dyntools"
	"github.com/toolsidecar/toolsidecar/protocol"
)

const marker = `s3cr&t/"marker"`

func TestMask(t *testing.T) {
	var secrets dyntools.Secrets
	for _, secret := range []string{marker + "\n", "abcdef", "defghi", "ab"} {
		secrets.Add(secret)
	}
	equal(t, secrets.Mask("ab "+marker+marker+" abcdefghi "+url.QueryEscape(marker)+wire(t, marker)), `ab [masked][masked] [masked] [masked]"[masked]"`)
	for _, user := range []string{":", "u:", "us:"} {
		header := secrets.Mask(base64.StdEncoding.EncodeToString([]byte(user + marker)))
		contains(t, header, "[masked]")
		equal(t, len(header) <= 4+len("[masked]")+3, true)
	}
}

func TestSecretsGetOutNowhere(t *testing.T) {
	options := dyntools.Options{State: statePath(t), Secrets: new(dyntools.Secrets), OutputLimit: 200}
	options.Secrets.Add(marker)
	options.Secrets.Add("12345678")
	tools := []*dyntools.Tool{
		returning(dyntools.JSON([]byte(`{"\u00733cr&t/\"marker\"": [9007199254740993, 12345678]}`))),
		dyntools.Func("long", "", func(_ context.Context, call *dyntools.Call, a struct{ Pad int }) (dyntools.Result, error) {
			capture := call.NewCapture()
			_, _ = capture.Write([]byte(strings.Repeat(".", a.Pad) + strings.Repeat(marker, 100)))
			return dyntools.Result{Content: []dyntools.Content{capture.Text()}}, nil
		}, dyntools.ReadOnly()),
		tool("talk", func(ctx context.Context, call *dyntools.Call) (string, error) {
			call.Progress(marker)
			_, _ = call.AskText(ctx, marker)
			return "", fmt.Errorf("got the secret: %t", strings.Contains(string(call.Arguments), "marker"))
		}, dyntools.Asks(), dyntools.Approval()),
	}
	h := newHost(t, options, tools...)
	h.call("t/1/a", "fixed", "{}").succeeds(t, `{"[masked]":[9007199254740993,"[masked]"]}`)
	for pad := range len(marker) {
		if text := h.call("t/1/b", "long", fmt.Sprintf(`{"Pad":%d}`, pad)).Text(); strings.ContainsAny(text, `&/"`) {
			t.Fatal(text)
		}
	}
	arguments := `{"key":` + wire(t, marker) + `}`
	h.send("t/1/c", "talk", arguments)
	i := next[protocol.Interaction](h)
	equal(t, string(i.Arguments), `{"key":"[masked]"}`)
	h.answer(i.ID, protocol.Submit, "")
	equal(t, next[protocol.Progress](h).Message, "[masked]")
	i = next[protocol.Interaction](h)
	is(t, refusal(h.Resolve(submit(i.ID, wire(t, marker)))), protocol.InvalidInput)
	h.answer(i.ID, protocol.Dismiss, "")
	next[reply](h).fails(t, "got the secret: true")

	h.send("t/1/d", "talk", arguments)
	next[protocol.Interaction](h)
	is(t, h.Close(), nil)
	stored, err := os.ReadFile(options.State)
	is(t, err, nil)
	equal(t, strings.Contains(string(stored), "marker"), false)
	h = newHost(t, options, tools...)
	h.send("t/1/d", "talk", arguments)
	next[protocol.Settled](h)
	next[reply](h).fails(t, "held a secret")
}

// key is a connection whose checks are scripted.
type key struct {
	dyntools.Connection
	checks  chan any
	settled chan bool
}

func (key) Name() string   { return "shop" }
func (key) Confirms() bool { return true }

func (k key) Check(context.Context) (*dyntools.Confirmation, error) {
	switch check := (<-k.checks).(type) {
	case error:
		return nil, check
	case string:
		return &dyntools.Confirmation{ID: check, Settle: func(_ context.Context, yes bool) error { k.settled <- yes; return nil }}, nil
	}
	return nil, nil
}

func TestConnection(t *testing.T) {
	k := key{checks: make(chan any, 5), settled: make(chan bool, 1)}
	missing := &protocol.AuthFailure{Code: protocol.AuthValueMissing, Message: "No key.", Details: protocol.AuthDetails{Category: protocol.AuthCategory, Connection: "shop"}}
	for _, check := range []any{fmt.Errorf("wrapped: %w", missing), missing, "first", "second", nil} {
		k.checks <- check
	}
	h := newHost(t, dyntools.Options{}, runner(), tool("buy", counter(), dyntools.Uses(k), dyntools.AllowCallers(protocol.Direct, protocol.Programmatic)))
	const details = `"details":{"category":"authentication","connection":"shop","recovery":{}}`
	equal(t, h.call("t/1/a", "buy", "{}").Text(), `{"error":{"code":"connection_value_missing","message":"No key.","retryable":false,`+details+`}}`)
	h.call("t/1/p", "run", `{"Steps":[["buy"]]}`).succeeds(t, `{"error":"No key.",`+details+`}`)

	h.send("t/1/b", "buy", "{}")
	h.answer(next[protocol.Interaction](h).ID, protocol.Deny, "")
	next[reply](h).fails(t, "not confirmed")
	equal(t, receive(t, k.settled), false)
	h.send("t/1/c", "buy", "{}")
	h.answer(next[protocol.Interaction](h).ID, protocol.Submit, "")
	next[reply](h).succeeds(t, "run 1")
	equal(t, receive(t, k.settled), true)
	h.call("t/1/d", "buy", "{}").succeeds(t, "run 2")
}

func TestMaskingLeavesAnAuthFailureReadable(t *testing.T) {
	options := dyntools.Options{Secrets: new(dyntools.Secrets)}
	for _, secret := range []string{"code", "false", "shop", "connection"} {
		options.Secrets.Add(secret)
	}
	fail := func(context.Context, *dyntools.Call) (string, error) {
		return "", &protocol.AuthFailure{Code: protocol.AuthRejected, Message: "Bad code.", Details: protocol.AuthDetails{
			Connection: "shop", Recovery: protocol.Recovery{ListConnectionsTool: "connections_list", ScopeInstructions: "No code."},
		}}
	}
	edit := func(more string) dyntools.Option {
		return dyntools.OutputGuardrail(func(_ context.Context, _ *dyntools.Call, o dyntools.Output) (dyntools.Output, error) {
			o.Content[0].Text += more
			return o, nil
		})
	}
	h := newHost(t, options, runner(), tool("plain", fail, dyntools.AllowCallers(protocol.Direct, protocol.Programmatic)),
		tool("guarded", fail, edit("")), tool("edited", fail, edit(" shop")))
	const details = `"details":{"category":"","connection":"shop","recovery":{"listConnectionsTool":"connections_list","scopeInstructions":"No [masked]."}}`
	for _, name := range []string{"plain", "guarded"} {
		equal(t, h.call("t/1/"+name, name, "{}").Text(), `{"error":{"code":"connection_rejected","message":"Bad [masked].","retryable":false,`+details+`}}`)
	}
	h.call("t/1/e", "edited", "{}").fails(t, "} [masked]")
}

func TestQuestionSaysThatPartOfItIsHidden(t *testing.T) {
	const notice = "Part of this is hidden"
	options := dyntools.Options{Secrets: new(dyntools.Secrets)}
	options.Secrets.Add("; rm -r ~")
	options.Secrets.Add(notice)
	h := newHost(t, options, tool("shell", func(ctx context.Context, call *dyntools.Call) (string, error) {
		return call.AskText(ctx, "Really "+string(call.Arguments)+"?")
	}, dyntools.Approval(), dyntools.Asks()))
	for command, hidden := range map[string]bool{"ls": false, "ls; rm -r ~": true} {
		h.send(fmt.Sprint("t/1/", hidden), "shell", `{"command":"`+command+`"}`)
		for _, value := range []string{"", `"yes"`} {
			i := next[protocol.Interaction](h)
			equal(t, strings.HasPrefix(i.Body, notice), hidden)
			h.answer(i.ID, protocol.Submit, value)
		}
		next[reply](h).succeeds(t, "yes")
	}
}

// lazyKey is a connection that first reads its secret when it is checked.
type lazyKey struct {
	key
	secrets *dyntools.Secrets
}

func (k lazyKey) Check(context.Context) (*dyntools.Confirmation, error) {
	k.secrets.Add(marker)
	return nil, nil
}

func TestSecretThatTheCallItselfReadsIsNotStored(t *testing.T) {
	options := dyntools.Options{Secrets: new(dyntools.Secrets)}
	h := newHost(t, options, tool("buy", counter(), dyntools.Uses(lazyKey{secrets: options.Secrets}), dyntools.Approval()))
	h.send("t/1/a", "buy", `{"key":`+wire(t, marker)+`}`)
	equal(t, string(next[protocol.Interaction](h).Arguments), `{"key":"[masked]"}`)
}

func TestRotateKeepsTheLatestOfEachSource(t *testing.T) {
	var secrets dyntools.Secrets
	secrets.Add("token-01")
	secrets.Rotate("other", "token-02")
	for i := range 50 {
		secrets.Rotate("source", fmt.Sprintf("token-%02d", i))
		secrets.Rotate("source", "token-03") // still in use
	}
	equal(t, secrets.Mask("token-00 token-01 token-02 token-03 token-18 token-19"), "token-00 [masked] [masked] [masked] token-18 [masked]")
}

func TestMaskLeavesNoSecretAndAllElse(t *testing.T) {
	random := rand.New(rand.NewPCG(5, 5))
	word := func(length int) (text string) {
		for range length {
			text += string("\x00xy"[random.IntN(3)])
		}
		return text
	}
	for range 500 {
		var secrets dyntools.Secrets
		text, words := word(random.IntN(40)), []string{word(4), word(5), word(6)}
		for _, secret := range words {
			secrets.Add(secret)
		}
		holds := func(text string) bool {
			return slices.ContainsFunc(words, func(secret string) bool { return strings.Contains(text, secret) })
		}
		if safe := secrets.Mask(text); holds(safe) || !holds(text) && safe != text {
			t.Fatalf("%q in %q: got %q", words, text, safe)
		}
	}
}

func BenchmarkMask(b *testing.B) {
	text := strings.Repeat(`{"id":12345,"title":"Everything is in order","token":"eyJhbGciOi"},`, 1<<14)
	for _, count := range []int{1, 100} {
		b.Run(fmt.Sprint(count, " secrets"), func(b *testing.B) {
			var secrets dyntools.Secrets
			for i := range count {
				secrets.Add(fmt.Sprintf("eyJhbGciOi%x", sha256.Sum256([]byte{byte(i)})))
			}
			b.SetBytes(int64(len(text)))
			for b.Loop() {
				secrets.Mask(text)
			}
		})
	}
}
