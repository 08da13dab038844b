package dyntools_test

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/toolsidecar/toolsidecar/dyntools"
	"github.com/toolsidecar/toolsidecar/protocol"
)

const deploySchema = `{"type":"object","properties":{"service":{"type":"string"},"env":{"enum":["test","prod"]},
	"force":{"type":"boolean","default":false},"n":{"type":"integer","default":1}}}`

// deployer returns a tool whose result is its arguments.
func deployer(name string, options ...dyntools.Option) *dyntools.Tool {
	run := func(_ context.Context, call *dyntools.Call) (dyntools.Result, error) {
		return dyntools.Text(string(call.Arguments)), nil
	}
	return dyntools.NewTool(name, "", []byte(deploySchema), run, options...)
}

func deciding(decide func(context.Context, *dyntools.Call) (protocol.Verdict, string, error)) dyntools.Option {
	return dyntools.Rules(dyntools.Rule{Decide: decide})
}

func TestStrictestRuleWinsInAnyOrder(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	verdicts := []protocol.Verdict{protocol.VerdictAllow, protocol.VerdictAsk, protocol.VerdictDeny}
	var tools []*dyntools.Tool
	wanted := map[string][4]int{} // by tool and value of n, an index in verdicts
	for round := range 30 {
		want := [4]int{-1, -1, -1, -1}
		var rules []dyntools.Rule
		for range random.IntN(6) {
			least := random.IntN(4)
			verdict := random.IntN(3)
			rule := dyntools.Rule{When: map[string]any{"n": map[string]int{"minimum": least}}, Then: verdicts[verdict]}
			if random.IntN(3) == 0 {
				rule.Then = ""
				rule.Decide = func(context.Context, *dyntools.Call) (protocol.Verdict, string, error) {
					return verdicts[verdict], "", nil
				}
			}
			rules = append(rules, rule)
			for n := least; n < len(want); n++ {
				want[n] = max(want[n], verdict)
			}
		}
		var options []dyntools.Option
		if round%2 == 1 {
			options = append(options, dyntools.Approval())
		}
		for n := range want {
			if want[n] < 0 {
				want[n] = round % 2
			}
		}
		for order := range 3 {
			random.Shuffle(len(rules), func(i, j int) { rules[i], rules[j] = rules[j], rules[i] })
			name := fmt.Sprintf("t%d_%d", round, order)
			tools = append(tools, deployer(name, append(slices.Clip(options), dyntools.Rules(rules...))...))
			wanted[name] = want
		}
	}
	h := newHost(t, dyntools.Options{}, tools...)
	for name, want := range wanted {
		for n, verdict := range want {
			run, err := h.DryRun(t.Context(), params("t/u/c", name, fmt.Sprintf(`{"n":%d}`, n)))
			if err != nil || run.Verdict != verdicts[verdict] {
				t.Fatalf("%s with n = %d: got %+v, %v; want %s", name, n, run, err, verdicts[verdict])
			}
		}
	}
	equal(t, h.journal(), "")
}

func TestBrokenRuleDenies(t *testing.T) {
	for want, broken := range map[string]func(context.Context) (protocol.Verdict, error){
		"it broke":          func(context.Context) (protocol.Verdict, error) { panic("secret") },
		"no verdict within": func(ctx context.Context) (protocol.Verdict, error) { <-ctx.Done(); return "allow", nil },
		"is not a verdict":  func(context.Context) (protocol.Verdict, error) { return "yes", nil },
		`[masked] \u001b x`: func(context.Context) (protocol.Verdict, error) { return "allow", errors.New("hunter2222 \x1b\nx") },
	} {
		limit := time.Minute
		if want == "no verdict within" {
			limit = time.Millisecond
		}
		secrets := &dyntools.Secrets{}
		secrets.Add("hunter2222")
		h := newHost(t, dyntools.Options{Secrets: secrets}, deployer("deploy", dyntools.GuardrailTimeout(limit),
			deciding(func(ctx context.Context, _ *dyntools.Call) (protocol.Verdict, string, error) {
				verdict, err := broken(ctx)
				return verdict, "", err
			})))
		h.call("t/1/a", "deploy", "{}").fails(t, "A rule denied", want)
	}
}

func TestFunctionCannotAllowWhatItsConditionsOnlyMayFit(t *testing.T) {
	saying := func(verdict protocol.Verdict) *dyntools.Tool {
		decide := func(context.Context, *dyntools.Call) (protocol.Verdict, string, error) { return verdict, "", nil }
		rule := dyntools.Rule{When: map[string]any{"env": "test"}, Decide: decide}
		return deployer(string(verdict), dyntools.Approval(), dyntools.Rules(rule))
	}
	h := newHost(t, dyntools.Options{}, saying(protocol.VerdictAllow), saying(protocol.VerdictDeny))
	const inDoubt = `{"env":"prod","ENV":"x"}`
	equal(t, verdictOf(t, h.Runtime, "allow", `{"env":"test"}`), protocol.VerdictAllow)
	equal(t, verdictOf(t, h.Runtime, "allow", inDoubt), protocol.VerdictAsk)
	equal(t, verdictOf(t, h.Runtime, "deny", inDoubt), protocol.VerdictDeny)
}

func TestRuleWithNoConditionsFitsEveryCall(t *testing.T) {
	always := dyntools.Rule{When: map[string]any{}, Then: protocol.VerdictAllow}
	h := newHost(t, dyntools.Options{},
		deployer("closed", dyntools.Rules(dyntools.Rule{Then: protocol.VerdictDeny})),
		deployer("open", dyntools.Approval(), dyntools.Rules(always)))
	equal(t, verdictOf(t, h.Runtime, "closed", "{}"), protocol.VerdictDeny)
	equal(t, verdictOf(t, h.Runtime, "open", "{}"), protocol.VerdictAllow)
}

func verdictOf(t *testing.T, rt *dyntools.Runtime, tool, arguments string) protocol.Verdict {
	t.Helper()
	run, err := rt.DryRun(t.Context(), params("t/u/c", tool, arguments))
	if err != nil {
		t.Fatal(err)
	}
	return run.Verdict
}

func TestRulesSeeDefaultsThatTheToolDoesNotGet(t *testing.T) {
	h := newHost(t, dyntools.Options{}, deployer("deploy", dyntools.ExactArguments(), dyntools.Approval(),
		dyntools.Rules(dyntools.Rule{When: map[string]any{"force": false}, Then: protocol.VerdictAllow}),
		deciding(func(_ context.Context, call *dyntools.Call) (protocol.Verdict, string, error) {
			equal(t, string(call.Arguments), `{"force":false,"n":1}`)
			return "", "", nil
		})))
	h.call("t/1/a", "deploy", "{ }").succeeds(t, "{ }")
}

func TestWhatRememberingCovers(t *testing.T) {
	const first = `{"service":"a","env":"test"}`
	for _, c := range []struct {
		option             dyntools.Option
		covers             string
		covered, uncovered []string
	}{
		{
			dyntools.ExactArguments(), `deploy with env = "test", 1 option left unset`,
			[]string{`{"service":"b","env":"test","force":false,"n":9}`},
			[]string{`{"env":"prod"}`, `{}`, `{"env":"test","force":true}`, `{"env":"test","ENV":"prod"}`},
		},
		{
			dyntools.RememberBy("service", "n"), `deploy with n = 1, service = "a"`,
			[]string{`{"service":"a","env":"prod","n":1.0}`}, []string{`{"service":"b","env":"test"}`},
		},
		{dyntools.RememberBy(), "every call of deploy", []string{`{"env":"prod"}`}, nil},
		{dyntools.NeverRemember(), "", nil, []string{first}},
	} {
		h := newHost(t, dyntools.Options{}, deployer("deploy", dyntools.Approval(), c.option))
		h.send("t/1/first", "deploy", first)
		q := next[protocol.Interaction](h)
		equal(t, q.Approval.Covers, c.covers)
		wait(t, h.Resolve(protocol.ResolveParams{ID: q.ID, Answer: protocol.Answer{Action: protocol.Submit, Remember: true}}))
		next[protocol.Settled](h)
		next[reply](h)
		for i, arguments := range c.covered {
			equal(t, h.call(fmt.Sprint("t/2/", i), "deploy", arguments).err, nil)
		}
		for i, arguments := range c.uncovered {
			h.send(fmt.Sprint("t/3/", i), "deploy", arguments)
			next[protocol.Interaction](h)
		}
	}
}

func TestPromptPartsAreMaskedAndBounded(t *testing.T) {
	secrets := &dyntools.Secrets{}
	secrets.Add("two-line\nsecret")
	preview := func(context.Context, *dyntools.Call) (string, error) {
		return "\x1b[2Jtwo-line\nsecret" + strings.Repeat("\nmore", 5000), nil
	}
	h := newHost(t, dyntools.Options{Secrets: secrets},
		deployer("deploy", dyntools.Approval(), dyntools.ApprovalText("Deploy {service} to {env}"), dyntools.Preview(preview)))
	h.send("t/1/a", "deploy", `{"service":"`+strings.Repeat("x", 500)+`"}`)
	q := next[protocol.Interaction](h)
	equal(t, q.Title, `Deploy "`+strings.Repeat("x", 79)+`…" to (none)`)
	equal(t, q.Approval.Preview, `\u001b[2J[masked]`+strings.Repeat("\nmore", 199))
	contains(t, q.Approval.Notes[0], "Part of this is hidden")
	contains(t, q.Approval.Notes[1], "only its start")
	contains(t, q.Body, "\nTool: deploy\n", strings.Repeat("x", 500))
}

func TestPreviewThatHangsDoesNotLoseTheQuestion(t *testing.T) {
	hang := func(ctx context.Context, _ *dyntools.Call) (string, error) { <-ctx.Done(); return "", nil }
	h := newHost(t, dyntools.Options{},
		deployer("deploy", dyntools.Approval(), dyntools.Preview(hang), dyntools.GuardrailTimeout(time.Millisecond)))
	h.send("t/1/a", "deploy", "{}")
	contains(t, next[protocol.Interaction](h).Body, "The preview failed: it did not end within 1ms")
}
