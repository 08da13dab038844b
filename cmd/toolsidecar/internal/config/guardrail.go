package config

import (
	"slices"
	"strings"

	"github.com/toolsidecar/toolsidecar/dyntools"
	"github.com/toolsidecar/toolsidecar/dyntools/command"
	"github.com/toolsidecar/toolsidecar/dyntools/guardrail"
)

// guardrailKeys are an entry of guardrails.
type guardrailKeys struct {
	On      string   `json:"on" jsonschema:"enum=input,enum=output"`
	Command []string `json:"command,omitempty" jsonschema:"minItems=1,oneof_required=command"`
	Deny    string   `json:"deny,omitempty" jsonschema:"oneof_required=deny"`
	Redact  string   `json:"redact,omitempty" jsonschema:"oneof_required=redact"`
}

// GetFieldDocString gives each key its description in the JSON Schema.
func (guardrailKeys) GetFieldDocString(field string) string {
	return map[string]string{
		"On":      "What is checked: the arguments, or all that the tool says.",
		"Command": "A program and its words. It gets the call as JSON on stdin, and any exit but 0 rejects.",
		"Deny":    "A regular expression whose match rejects.",
		"Redact":  "A regular expression whose matches are taken out of the output.",
	}[field]
}

type guardrailList []guardrailKeys

func (guardrailList) wanted() string {
	return `a list of tables such as [{ on = "output", deny = "REGEX" }]`
}

// readGuardrails adds an option to the tool for each of its guardrails.
func (c *Config) readGuardrails(t *tool, list guardrailList) error {
	for i, entry := range t.table.member("guardrails").all() {
		action, err := list[i].action(entry)
		if err != nil {
			return err
		}
		option, err := list[i].option(action.key, c.commandAt(action))
		if err != nil {
			return action.faultf("%v", err)
		}
		t.options = append(t.options, option)
		if words := list[i].Command; words != nil {
			c.noteCheck(t, action, words)
			c.warnOfCheck(t, action, "guardrail", words)
		}
	}
	return nil
}

// warnOfCheck adds the warnings about the command of a guardrail or a rule.
func (c *Config) warnOfCheck(t *tool, at *node, kind string, words []string) {
	c.warnIf(
		func() error { return c.checkProgram(at, words[0], "") },
		func() error { return checkScriptsExist(at, words) },
		func() error { return checkWords(at, command.Config{Command: words, Dir: at.dir()}) },
		func() error { return checkNoPlaceholders(t, at, kind, words) })
}

func checkScriptsExist(at *node, words []string) error {
	if err := command.CheckGuardrail(at.dir(), words...); err != nil {
		return at.faultf("%v", err)
	}
	return nil
}

// action returns the one key that says what the entry does.
func (k guardrailKeys) action(entry *node) (*node, error) {
	actions := slices.DeleteFunc(slices.Clone(entry.all()), func(key *node) bool { return key.key == "on" })
	switch {
	case entry.member("on") == nil:
		return nil, entry.faultf(`it needs on = "input" or on = "output"`)
	case k.On != "input" && k.On != "output":
		return nil, entry.member("on").faultf(`must be "input" or "output", not %q`, k.On)
	case len(actions) == 0:
		return nil, entry.faultf("it needs one of command, deny and redact")
	case len(actions) > 1:
		return nil, actions[1].faultf("the entry has %s already; give each action an entry of its own", actions[0].key)
	case actions[0].key == "redact" && k.On == "input":
		return nil, actions[0].faultf("only output can be redacted; on input, use deny")
	case strings.Contains(k.Deny+k.Redact, "\b"):
		return nil, actions[0].faultf(`in double quotes \b is a backspace; use single quotes, as in %s = '\bword\b'`,
			actions[0].key)
	}
	return actions[0], nil
}

func (k guardrailKeys) option(action string, base command.Config) (dyntools.Option, error) {
	switch {
	case action == "deny" && k.On == "input":
		return guardrail.DenyInput(k.Deny)
	case action == "deny":
		return guardrail.DenyOutput(k.Deny)
	case action == "redact":
		return guardrail.Redact(k.Redact)
	case k.On == "input":
		return base.InputGuardrail(k.Command...)
	}
	return base.OutputGuardrail(k.Command...)
}

// checkNoPlaceholders warns of a {name} in a guardrail's or a rule's command. It is not filled in
// there, so the command would check that literal text and let every call pass.
func checkNoPlaceholders(t *tool, at *node, kind string, words []string) error {
	for _, name := range t.arguments {
		if strings.Contains(strings.Join(words, " "), "{"+name+"}") {
			return at.faultf("{%s} stays as it is; a %s gets the arguments on stdin", name, kind)
		}
	}
	return nil
}
