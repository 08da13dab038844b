package config

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/toolsidecar/toolsidecar/dyntools"
	"github.com/toolsidecar/toolsidecar/protocol"
)

// ruleKeys are an entry of rules.
type ruleKeys struct {
	When    map[string]condition `json:"when,omitempty"`
	Then    protocol.Verdict     `json:"then,omitempty" jsonschema:"enum=allow,enum=ask,enum=deny,anyof_required=then"`
	Command []string             `json:"command,omitempty" jsonschema:"minItems=1,anyof_required=command"`
	Reason  string               `json:"reason,omitempty"`
	Name    string               `json:"name,omitempty"`
}

// GetFieldDocString gives each key its description in the JSON Schema.
func (ruleKeys) GetFieldDocString(field string) string {
	return map[string]string{
		"When":    "Conditions by argument, all of which must fit: a value, a list of values, or a JSON Schema.",
		"Then":    "What becomes of a call that fits.",
		"Command": "In place of then, a program that gets the call as JSON on stdin and prints the verdict.",
		"Reason":  "What the model is told of a denial, or the person of why they are asked.",
		"Name":    "What the prompt and the journal call the rule. Default: rule 1, rule 2 and so on.",
	}[field]
}

// condition is an entry of when.
type condition struct{ jsontext.Value }

type ruleList []ruleKeys

func (ruleList) wanted() string {
	return `a list of tables such as [{ when = { env = "staging" }, then = "allow" }]`
}

// isOfServer reports whether the keys are those of an MCP server, or of one of its tools.
func (k *commonKeys) isOfServer() bool { return k.Type == "mcp" || k.Type == "" }

// readApprovalKeys reads the keys of the tool's own table that may name arguments.
func (c *Config) readApprovalKeys(t *tool, keys *commonKeys) error {
	if at := t.table.member("rules"); at != nil {
		rules, err := c.readRules(t, at, keys)
		if err != nil {
			return err
		}
		t.byArguments = append(t.byArguments, dyntools.Rules(rules...))
	}
	if at := t.table.member("approval_text"); at != nil {
		if strings.TrimSpace(keys.ApprovalText) == "" {
			return at.faultf("it must not be empty")
		}
		t.byArguments = append(t.byArguments, dyntools.ApprovalText(keys.ApprovalText))
	}
	if t.table.member("remember_by") != nil {
		t.byArguments = append(t.byArguments, dyntools.RememberBy(keys.RememberBy...))
	}
	if at := t.table.member("preview"); at != nil {
		if len(keys.Preview) == 0 || keys.Preview[0] == "" {
			return at.faultf("it needs a program")
		}
		if keys.Type != "command" { // A command's preview also takes its flags and variables.
			t.byArguments = append(t.byArguments, c.commandAt(at).Preview(keys.Preview...))
		}
		c.noteCheck(t, at, keys.Preview)
		c.warnOfPreview(t, at, keys.Preview)
	}
	c.warnOfIdleKeys(t.table, keys)
	return nil
}

func (c *Config) readRules(t *tool, at *node, keys *commonKeys) (rules []dyntools.Rule, _ error) {
	for i, entry := range at.all() {
		name := fmt.Sprintf("rule %d", i+1)
		if keys.Type == "mcp" { // One of its tools may have a rule of the same number.
			name = "the server's " + name
		}
		rule, err := c.readRule(t, entry, keys.Rules[i], cmp.Or(keys.Rules[i].Name, name))
		if err != nil {
			return nil, err
		}
		// Any other tool is checked with its schema, which makes for better advice.
		if fault, ok := errors.AsType[*dyntools.ConfigError](rule.Check()); ok && keys.isOfServer() {
			return nil, entry.find(fault.Key).faultf("%v", fault.Err)
		}
		rules = append(rules, rule)
	}
	return rules, nil
}

func (c *Config) readRule(t *tool, entry *node, keys ruleKeys, name string) (rule dyntools.Rule, err error) {
	if at := entry.member("command"); at != nil {
		if rule, err = c.commandAt(at).Rule(keys.Command...); err != nil {
			return rule, at.faultf("%v", err)
		}
		name += " (" + keys.Command[0] + ")"
		c.noteCheck(t, at, keys.Command)
		c.warnOfCheck(t, at, "rule", keys.Command)
	}
	rule.Name = name
	rule.Then = keys.Then
	rule.Reason = keys.Reason
	if when := entry.member("when"); when != nil {
		rule.When = map[string]any{}
		for _, argument := range when.all() {
			rule.When[argument.key] = argument.json()
		}
	}
	return rule, nil
}

func (c *Config) warnOfPreview(t *tool, at *node, words []string) {
	c.warnIf(
		func() error { return c.checkProgram(at, words[0], t.path) },
		func() error { return checkScriptsExist(at, words) },
		func() error {
			if t.arguments == nil { // They are not the config's to declare.
				return nil
			}
			return (&input{names: t.arguments}).checkPlaceholders(at, words...)
		})
}

// warnOfIdleKeys warns of settings for a question that is never put, since approval = true may have
// been forgotten. It leaves out an MCP server's tables, which rest on each other.
func (c *Config) warnOfIdleKeys(table *node, keys *commonKeys) {
	mayAsk := keys.Approval || keys.isOfServer()
	for _, rule := range keys.Rules {
		mayAsk = mayAsk || rule.Command != nil || rule.Then == protocol.VerdictAsk
	}
	if mayAsk {
		return
	}
	for _, key := range []string{"approval_text", "preview", "remember", "remember_by"} {
		if at := table.member(key); at != nil {
			c.warnf(at, "it has no effect, since nobody is asked; add approval = true")
		}
	}
	for i, entry := range table.member("rules").all() {
		if keys.Rules[i].Then == protocol.VerdictAllow {
			c.warnf(entry, "it has no effect, since other calls are allowed too; add approval = true")
		}
	}
}
