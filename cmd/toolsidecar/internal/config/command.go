package config

import (
	"cmp"
	"errors"
	"strings"
	"unicode"

	"github.com/toolsidecar/toolsidecar/dyntools"
	"github.com/toolsidecar/toolsidecar/dyntools/command"
)

// commandKeys are the keys of type = "command".
type commandKeys struct {
	commonKeys
	inputKeys
	Command []string          `json:"command" jsonschema:"minItems=1"`
	Env     map[string]string `json:"env,omitempty"`
	PassEnv []string          `json:"pass_env,omitempty"`
	Output  string            `json:"output,omitempty" jsonschema:"enum=text,enum=json,enum=image"`
	Stderr  string            `json:"stderr,omitempty" jsonschema:"enum=keep,enum=drop"`

	SuccessExitCodes []int `json:"success_exit_codes,omitempty" jsonschema:"minItems=1,minimum=0,maximum=255"`
	RejectedExitCode count `json:"rejected_exit_code,omitzero"`
	ScopeExitCode    count `json:"scope_exit_code,omitzero"`
}

// GetFieldDocString gives each key its description in the JSON Schema.
func (commandKeys) GetFieldDocString(field string) string {
	return map[string]string{
		"Command": "The program and its words, run with no shell. {name} stands for an argument.",
		"Env":     "Variables to set for the command.",
		"PassEnv": "Names of the sidecar's variables to pass on, besides the ordinary settings of a login.",
		"Output":  "What stdout holds. Default: text.",
		"Stderr": "With drop, only a failure gives stderr. " +
			"Default: keep, with which a success gives its end.",
		"SuccessExitCodes": "The exit codes that mean success, such as [0, 1] for grep and diff. Default: [0].",
		"RejectedExitCode": "The exit code by which the command says that its credential was refused.",
		"ScopeExitCode":    "The exit code by which the command says that its OAuth token lacks a scope.",
	}[field]
}

func (k *commandKeys) add(c *Config, t *tool) error {
	in, err := c.readInput(t)
	if err != nil {
		return err
	}
	definition := command.Config{
		Name:        t.name,
		Description: k.Description,
		Command:     k.Command,
		InputSchema: in.schema,
		Dir:         t.table.dir(),
		CheckScript: c.checkScript,
		Env:         k.Env,
		PassEnv:     k.PassEnv,
		Output:      k.Output,
		Asks:        k.Asks,
		Options:     t.options,

		Stderr:           k.Stderr,
		SuccessExitCodes: k.SuccessExitCodes,
	}
	if err := c.connectCommand(t, k, &definition); err != nil {
		return err
	}
	for _, arg := range in.dashed {
		definition.AllowDash = append(definition.AllowDash, arg.key)
	}
	definition.Flags, err = in.readFlags()
	if err != nil {
		return err
	}
	t.path = k.Env["PATH"]
	if k.Preview != nil {
		definition.Options = append(definition.Options, definition.Preview(k.Preview...))
	}
	if err := definition.Check(); err != nil {
		return cmp.Or(in.locateFlag(err), t.locate(err))
	}
	if at := t.table.member("output_schema"); at != nil && k.Output != "json" {
		return at.faultf(`it needs output = "json"`)
	}
	if definition.Pinned, err = definition.OwnFiles(); err != nil {
		return t.locate(err)
	}
	index := len(c.commands)
	c.commands = append(c.commands, definition)
	at := t.table.member("command")
	t.uses = append(t.uses, c.noteUse(at, func(cwd string) (_, _ []string) {
		return c.commands[index].Scripts(command.AsTool, cwd)
	}))
	c.warnIf(
		func() error { return c.checkProgram(at, k.Command[0], k.Env["PATH"]) },
		func() error { return checkWords(at, definition) },
		func() error { return in.checkPlaceholders(at, k.Command...) })
	return nil
}

func (in *input) readFlags() (map[string]string, error) {
	flags := map[string]string{}
	for _, at := range in.flags {
		if at.kind != '"' {
			return nil, at.faultf(`must be a string such as "--%s", not %s`, at.parent.key, at.describe())
		}
		var flag string
		if err := at.decode(&flag); err != nil {
			return nil, err
		}
		flags[at.parent.key] = flag
	}
	return flags, nil
}

// locateFlag adds the line to a toolset's error about an argument's flag. It returns
// nil for any other error.
func (in *input) locateFlag(cause error) error {
	keyed, ok := errors.AsType[*dyntools.ConfigError](cause)
	for _, at := range in.flags {
		if ok && keyed.Key == "args."+at.parent.key+".flag" {
			return at.faultf("%v", keyed.Err)
		}
	}
	return nil
}

// checkProgram looks for the program where a call would. If path is empty, it
// searches this process's PATH.
func (c *Config) checkProgram(at *node, program, path string) error {
	env := map[string]string{}
	if path != "" {
		env["PATH"] = path
	}
	err := command.CheckProgram(program, at.dir(), env)
	switch {
	case err == nil:
		return nil
	case strings.ContainsFunc(program, unicode.IsControl):
		return at.faultf("%v; %s", err, backslashHint)
	}
	return at.faultf("%v", err)
}

func checkWords(at *node, definition command.Config) error {
	if err := definition.CheckWords(); err != nil {
		return at.faultf("%v", err)
	}
	return nil
}
