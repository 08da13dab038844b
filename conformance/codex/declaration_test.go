//go:build unix

package codex

import (
	"errors"
	"fmt"
	"maps"
	"os/exec"
	"slices"
	"strings"
	"testing"
)

// searching is a model of plain mode that can search for deferred tools.
const searching mode = "gpt-5.5"

// ownNames returns each name by which Codex's own tools go for a model: bare,
// with their namespace as a script writes it, and the namespace alone.
func (c *client) ownNames(model string) []string {
	c.t.Helper()
	_, q := c.turn(c.open("thread/start", object{"model": model, "ephemeral": true}))
	tools := slices.Collect(maps.Keys(q.direct()))
	if slices.Contains(tools, "exec") {
		q = c.model.then(q, script("list", `text("\n" + ALL_TOOLS.map(tool => tool.name).join(" "))`))
		lines := strings.Split(strings.TrimSpace(q.output("list")), "\n")
		tools = append(tools, strings.Fields(lines[len(lines)-1])...)
	}
	c.finish(q)
	var names []string
	for _, tool := range tools {
		tool = strings.ReplaceAll(tool, ".", "__")
		names = append(append(names, tool), strings.Split(tool, "__")...)
	}
	return names
}

// hidden declares tools of these names, and returns those that the model is not
// shown.
func (c *client) hidden(model string, names []string) []string {
	c.t.Helper()
	var tools []object
	for _, name := range names {
		tools = append(tools, function(name, "(ours: "+name+")"))
	}
	_, q := c.turn(c.open("thread/start", object{"model": model, "ephemeral": true, "dynamicTools": tools}))
	c.finish(q)
	return slices.DeleteFunc(slices.Clone(names), func(name string) bool { return strings.Contains(q.body, "(ours: "+name+")") })
}

func TestNamesThatCodexHidesAreRefused(t *testing.T) {
	r := newRig(t, plain)
	c := r.connect(experimental(), "codex", "app-server")
	// Between them these have every tool that a bundled model has.
	models := []string{string(plain), string(searching), string(code), "gpt-5.6-luna"}
	// Names that no model is shown here, but that Codex has had or keeps for a feature.
	names := []string{"harmless", "tool_search", "web_search", "update_plan", "shell", "shell_command", "local_shell", "request_permissions", "sidecar"}
	for _, model := range models {
		names = append(names, c.ownNames(model)...)
	}
	names = slices.Compact(slices.Sorted(slices.Values(names)))
	var dashed []string // apart, since a-b and a_b hide each other
	for _, name := range names {
		if strings.Contains(name, "_") {
			dashed = append(dashed, strings.ReplaceAll(name, "_", "-"))
		}
	}
	hiddenFor := map[string][]string{}
	for _, model := range models {
		for _, name := range slices.Concat(c.hidden(model, names), c.hidden(model, dashed)) {
			hiddenFor[name] = append(hiddenFor[name], model)
		}
	}
	if hiddenFor["exec"] == nil || hiddenFor["exec_command"] == nil || hiddenFor["harmless"] != nil || r.refuses("harmless") {
		t.Fatalf("the probe does not tell hidden names from others: %v", hiddenFor)
	}
	for _, name := range slices.Sorted(maps.Keys(hiddenFor)) {
		if !r.refuses(name) {
			t.Errorf("%s is accepted, but Codex hides it from %v", name, hiddenFor[name])
		}
	}
	t.Logf("Codex hides %v", slices.Sorted(maps.Keys(hiddenFor)))
}

func TestNamesThatHideEachOtherAreRefused(t *testing.T) {
	r := newRig(t, code)
	c := r.connect(experimental(), "codex", "app-server")
	for _, pair := range [][]string{{"b-c", "b_c"}, {"2d_plot", "3d_plot"}, {"2fa", "_fa"}, {"plot_2d", "plot_3d"}, {"plot", "Plot"}} {
		if hidden, refused := c.hidden(string(code), pair), r.refuses(pair...); refused != (len(hidden) > 0) {
			t.Errorf("of %q Codex hides %q, and refused is %t", pair, hidden, refused)
		}
	}
}

// refuses reports whether a config is refused for its tools' names.
func (r *rig) refuses(names ...string) bool {
	r.t.Helper()
	var config string
	for _, name := range names {
		config += fmt.Sprintf("[tools.%s]\ntype = 'prompt'\ndescription = 'A tool.'\ntemplate = 'Text.'\n", name)
	}
	r.write("name.toml", config)
	cmd := r.command(r.t.Context(), "toolsidecar", "check", "--config", "name.toml")
	cmd.Stderr = nil
	out, err := cmd.CombinedOutput()
	if exit, ok := errors.AsType[*exec.ExitError](err); ok && exit.ExitCode() == 2 {
		contains(r.t, "the refusal", string(out), names...)
		return true
	}
	if err != nil {
		r.t.Fatalf("check of %q: %v, want 0 or 2\n%s", names, err, out)
	}
	return false
}

// shapes has a tool for each way in which one is declared.
func shapes() string {
	const output = "output_schema = { type = 'object', required = ['total'], additionalProperties = false, properties.total = { type = 'integer' } }\n"
	config := "builtins = ['echo', 'ask_user']\n"
	for i, tool := range []struct{ name, keys string }{
		{"typed", output},
		{"later", "defer = true\n"},
		{"later_typed", "defer = true\n" + output},
		{"gated_typed", "approval = true\n" + output},
		{"gated_later", "approval = true\ndefer = true\n"},
		{"with-dash", ""},
		{strings.Repeat("n", 128), ""},
		{"nested", "args.when = { type = ['string', 'null'], format = 'date', optional = true }\n" +
			"args.rows = { type = 'array', maxItems = 3, default = [], items = { anyOf = [{ const = 1 }, { type = 'object', properties.id = { type = 'string', pattern = '^a' } }] } }\n"},
		{"referring", "input_schema = { type = 'object', '$defs'.id = { type = 'string' }, properties.id = { '$ref' = '#/$defs/id' }, properties.any = true }\n"},
	} {
		config += fmt.Sprintf("[tools.%s]\ntype = 'command'\ndescription = 'The shape %[1]s.'\ncommand = ['printf', '{\"total\": %d}']\noutput = 'json'\n%s", tool.name, 100+i, tool.keys)
	}
	return config + "[tools.undescribed]\ntype = 'prompt'\ntemplate = 'Text.'\n"
}

func TestCodexTakesEveryDeclaration(t *testing.T) {
	t.Parallel()
	for name, m := range map[string]mode{"plain": searching, "code": code} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, m)
			r.write("tools.toml", shapes())
			c := r.proxy()
			_, q := c.turn(c.newThread())
			contains(t, "the model's request", q.body, "The shape typed.", "The shape nested.", "The shape referring.", "The shape with-dash.", "undescribed")
			q.wantDirect("sidecar.gated_typed", "sidecar.ask_user")
			if strings.Contains(q.body, "The shape later") {
				t.Error("a deferred tool is in the prompt")
			}
			find := script("find", `text(ALL_TOOLS.filter(tool => tool.name.includes("later")))`)
			if m == searching {
				find = object{"type": "tool_search_call", "call_id": "find", "execution": "client", "arguments": object{"query": "shape later"}}
			}
			q = r.model.then(q, find)
			contains(t, "what a search shows", q.body, "The shape later.", "The shape later_typed.", "The shape gated_later.")

			for i, tool := range []string{"typed", "sidecar_tools.later", "sidecar_tools.later_typed", "sidecar.gated_typed", "sidecar.gated_later", "with-dash", strings.Repeat("n", 128), "nested", "referring"} {
				id := fmt.Sprint("call", i)
				if strings.HasPrefix(tool, "sidecar.") {
					q.reply(direct(id, tool, `{}`))
					c.answer(c.await(methodUserInput), "Approve")
				} else {
					q.reply(m.call(id, tool, `{}`))
				}
				q = r.model.next()
				contains(t, "the result of "+tool, q.output(id), fmt.Sprintf(`"total":%d`, 100+i))
			}
			c.finish(q)
		})
	}
}

func TestCodexTakesEveryJSONResult(t *testing.T) {
	eachMode(t, func(t *testing.T, r *rig) {
		c := r.proxy()
		_, q := c.turn(c.newThread())
		for i, value := range []string{`{"a":[1]}`, `[1,"two"]`, `[]`, `"text"`, `""`, `47`, `1.5`, `false`, `null`} {
			id, arguments := fmt.Sprint("call", i), fmt.Sprintf(`{"json":%q}`, value)
			call, want := direct(id, "parse", arguments), value
			if r.mode == code {
				call = script(id, `const r = await tools.parse(`+arguments+`); text("<" + r.isError + " " + JSON.stringify(r.structuredContent) + ">")`)
				want = "<false " + value + ">"
			}
			q = r.model.then(q, call)
			if got := q.output(id); r.mode == plain && got != want || !strings.Contains(got, want) {
				t.Errorf("for %s the model received %q, want %q", value, got, want)
			}
		}
		c.finish(q)
	})
}
