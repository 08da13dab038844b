package config

import (
	"errors"
	"fmt"
	"strings"
	"testing"
)

const deployTool = `[tools.t]
type = "command"
description = "x"
command = ["true", "{env}"]
args = { env = { enum = ["test", "prod"] }, "a.b" = { type = "integer" }, text = { type = "string" } }
`

const objectTool = `[tools.t]
type = "prompt"
template = "x"
args.opts = { type = "object", properties.force.type = "boolean" }
`

const imageTool = "[tools.t]\ntype = 'image'\n\n\n\n"

func TestApprovalFaults(t *testing.T) {
	for _, c := range [][3]string{
		{deployTool, "rules = [\n{ when.envv = 'test', then = 'ask' }]", `:7: tools.t.rules[0].when.envv: there is no argument "envv"; did you mean "env"?`},
		{deployTool, "rules = [{ when.env = 'tset', then = 'ask' }]", `:6: tools.t.rules[0].when.env: the argument's schema refuses "tset"`},
		{deployTool, "rules = [{ when.'a.b'.minimun = 1, then = 'ask' }]", `when."a.b": "minimun" is not a JSON Schema keyword`},
		{deployTool, "rules = [{ then = 'allow' }]", `rules[0]: a rule that allows needs when`},
		{objectTool, "rules = [{ when.opts.force = true, then = 'ask' }]", `properties.force.const`},
		{deployTool, "rules = [{ when.env = 'test' }]", `rules[0]: the rule needs then`},
		{deployTool, "rules = [{ when.env = 'test', then = 'permit' }]", `rules[0].then: must be "allow", "ask" or "deny"`},
		{deployTool, "rules = [{ when.env = 'test', action = 'ask' }]", `did you mean "then"?`},
		{deployTool, "rules = [{ command = ['true'], then = 'ask' }]", `rules[0].then: the rule's command`},
		{deployTool, "rules = [{ command = [] }]", `rules[0].command: it needs a program`},
		{deployTool, "rules = { then = 'ask' }", `rules: must be a list of tables`},
		{deployTool, "remember_by = ['env',\n'txet']", `:7: tools.t.remember_by[1]: there is no argument "txet"`},
		{deployTool, "approval_text = 'To {evn}'", `:6: tools.t.approval_text: there is no argument "evn"`},
		{deployTool, "preview = ['sh', '-c', 'echo {text}']", `:6: tools.t.preview: `},
		{deployTool, "preview = ['echo', '{txet}']", `:6: tools.t.preview: there is no argument "txet"`},
		{imageTool, "preview = ['echo', '--of={paht}']", `:6: tools.t.preview: there is no argument "paht"`},
		{deployTool, "preview = []", `preview: it needs a program`},
		{imageTool, "rules = [{ when.paht = 'x', then = 'ask' }]", `:6: tools.t.rules[0].when.paht: there is no argument "paht"; did you mean "path"?`},
		{imageTool, "rules = [{ when.path = 5, then = 'ask' }]", `when.path: the argument's schema refuses 5`},
		{"[tools.t]\ntype = 'program'\n", "rules = [{ when.nope = 1, then = 'ask' }]", `:3: tools.t.rules[0].when.nope: `},
		{"[tools.t]\ntype = 'vectorstore'\nsource = '.'\n", "remember_by = ['nope']", `:4: tools.t.remember_by[0]: `},
		{"[tools.t]\ntype = 'mcp'\ncommand = ['x']\n", "tools.a.rules = [{ when.n.minimun = 1, then = 'ask' }]", `:4: tools.t.tools.a.rules[0].when.n: `},
	} {
		if _, err := Load(write(t, c[0]+c[1])); err == nil || !strings.Contains(err.Error(), c[2]) {
			t.Errorf("%s:\n got %v\nwant %s", c[1], err, c[2])
		}
	}
}

func TestRuleOfTheImageTableHoldsWhereItsArgumentIs(t *testing.T) {
	c := mustLoad(t, write(t, imageTool+"rules = [{ when.path.pattern = 'private', then = 'deny' }]"))
	rules := map[string]int{}
	for _, tool := range listed(t, open(t, c)) {
		rules[tool.Name] = tool.Rules
	}
	if got := fmt.Sprint(rules); got != "map[edit_image:1 generate_image:0]" {
		t.Errorf("got %s", got)
	}
}

func TestForgottenApprovalGetsAWarning(t *testing.T) {
	c := mustLoad(t, write(t, deployTool+"rules = [{ when.env = 'test', then = 'allow' }]"))
	if got := fmt.Sprint(errors.Join(c.Warnings()...)); !strings.Contains(got, "add approval = true") {
		t.Errorf("got %s", got)
	}
}
