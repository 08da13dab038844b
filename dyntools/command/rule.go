package command

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os/exec"
	"slices"
	"strings"
	"unicode"

	jsonv2 "github.com/go-json-experiment/json"

	"github.com/toolsidecar/toolsidecar/dyntools"
	"github.com/toolsidecar/toolsidecar/dyntools/internal/launch"
	"github.com/toolsidecar/toolsidecar/protocol"
)

// abstain is what a rule's command prints to leave a call to the other rules.
const abstain = "abstain"

// Rule makes a rule of a command, which runs as that of an [InputGuardrail] does. It prints allow,
// ask, deny or abstain, and perhaps a reason after that, or a JSON object with "verdict" and "reason".
// Any other output denies the call, and so does any exit but 0.
func Rule(dir string, words ...string) (dyntools.Rule, error) {
	return Config{Dir: dir}.Rule(words...)
}

// Rule is the function [Rule] with the config's Dir and CheckScript.
func (c Config) Rule(words ...string) (dyntools.Rule, error) {
	g, err := newGuardrail(c, words)
	if err != nil {
		return dyntools.Rule{}, err
	}
	return dyntools.Rule{Decide: g.decide}, nil
}

func (g guardrail) decide(ctx context.Context, call *dyntools.Call) (protocol.Verdict, string, error) {
	input, err := describeCall(call, nil)
	if err != nil {
		return "", "", err
	}
	stdout := launch.Prefix{Limit: messageLimit}
	stderr := launch.Prefix{Limit: messageLimit}
	err = g.run(ctx, call, input, &stdout, &stderr)
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		printed := strings.TrimSpace(stdout.String() + "\n" + stderr.String())
		return "", "", errors.New(strings.TrimSpace(describeExit(exit.ProcessState) + " " + printed))
	}
	if err != nil {
		return "", "", fmt.Errorf("its command did not start: %w", err)
	}
	return readVerdict(stdout.String())
}

// readVerdict reads what a rule's command has printed. The verdict is empty if it abstains.
func readVerdict(printed string) (_ protocol.Verdict, reason string, err error) {
	var word string
	if strings.HasPrefix(printed, "{") {
		word, reason, err = splitJSONVerdict(printed)
	} else {
		word, reason, err = splitTextVerdict(printed)
	}
	switch {
	case err != nil:
		return "", "", err
	case printed == "":
		return "", "", errors.New("its command printed nothing, and must print allow, ask, deny or abstain")
	case !isVerdict(word):
		// It is not quoted here, since escapes could keep a secret in it from being masked.
		return "", "", fmt.Errorf("its command must print allow, ask, deny or abstain, and printed: %s", printed)
	case bareWord(word) == abstain:
		return "", "", nil
	}
	return protocol.Verdict(bareWord(word)), reason, nil
}

// bareWord drops what people put around a verdict, as in "allow" and Deny: too many.
func bareWord(word string) string { return strings.ToLower(strings.Trim(word, "\":,. \t\r\n")) }

func isVerdict(word string) bool {
	return slices.Contains([]string{"allow", "ask", "deny", abstain}, bareWord(word))
}

func splitTextVerdict(printed string) (word, reason string, err error) {
	end := strings.IndexFunc(printed, func(r rune) bool { return unicode.IsSpace(r) || r == ':' })
	if end < 0 {
		return printed, "", nil
	}
	word = printed[:end]
	// A script that lacks an exit may print a mild verdict and then a strict one.
	for _, line := range strings.Split(printed, "\n")[1:] {
		first, _, _ := strings.Cut(strings.Join(strings.Fields(line), ":"), ":")
		if isVerdict(word) && isStricter(bareWord(first), bareWord(word)) {
			return "", "", fmt.Errorf("its command printed both %s and %s", bareWord(word), bareWord(first))
		}
	}
	return word, strings.TrimLeft(printed[end:], ": \t\r\n"), nil
}

func isStricter(word, than string) bool {
	order := []string{"ask", "deny"}
	return slices.Index(order, word) > slices.Index(order, than)
}

func splitJSONVerdict(printed string) (word, reason string, err error) {
	var said struct {
		Verdict  string `json:"verdict"`
		Then     string `json:"then"`
		Decision string `json:"decision"`
		Reason   string `json:"reason"`
	}
	if jsonv2.Unmarshal([]byte(printed), &said) != nil {
		return "", "", fmt.Errorf(`its command printed no JSON object like {"verdict": "allow"}, but: %s`, printed)
	}
	word = cmp.Or(said.Verdict, said.Then, said.Decision)
	for _, other := range []string{said.Then, said.Decision} {
		if other != "" && other != word {
			return "", "", fmt.Errorf("its command printed two verdicts that differ: %s", printed)
		}
	}
	return word, said.Reason, nil
}
