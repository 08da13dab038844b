// Package command makes tools of programs. A command runs with no shell, in its
// thread's working folder and in a process group of its own. It gets the call's
// arguments in its words and as JSON on stdin, and its stdout is the result.
//
// A running command reaches its call through a helper program, named by
// $TOOLSIDECAR, which is to call [Ask] and [Progress].
//
// [InputGuardrail] and [OutputGuardrail] make guardrails of programs, for any tool. [Rule]
// and [Preview] make rules and previews of them.
package command

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os/exec"
	"slices"

	"github.com/toolsidecar/toolsidecar/dyntools"
	"github.com/toolsidecar/toolsidecar/dyntools/internal/launch"
	"github.com/toolsidecar/toolsidecar/dyntools/internal/placeholder"
)

// Config describes a command tool.
type Config struct {
	Name        string
	Description string
	// Command is the program and its words. In a word, {name} is replaced where
	// name is a declared argument.
	Command []string
	// InputSchema declares the arguments. Without it there are none.
	InputSchema json.RawMessage
	// AllowDash names the arguments that may start a word with "-".
	AllowDash []string
	// Flags gives arguments their options. Where such an argument's placeholder is
	// a whole word, "--name" makes the words --name VALUE, once for each item of a
	// list; a bare --name for true; and nothing for false or no value. "--name="
	// makes the one word --name=VALUE. The empty flag says that the argument is not
	// the value of the option before it.
	Flags map[string]string
	// Dir is what a relative program with a slash is relative to, and where a script
	// is looked for before the call's folder. The default is this process's working
	// folder.
	Dir string
	// Pinned are files that count as lying in Dir even if they are gone, from [Config.OwnFiles].
	Pinned []string
	// CheckScript may be nil. It is given each file that [Config.Scripts] finds, just before the command
	// starts. After an error the command does not start. pinned says that only the file's present content
	// may run. On Linux a shell that runs such a file is stopped before anything can write to it.
	CheckScript func(path string) (pinned bool, err error)
	// Env is set on top of PATH, HOME, USER, LANG, TMPDIR and the variables that
	// PassEnv names, which come from this process.
	Env     map[string]string
	PassEnv []string
	// Output says what stdout is: "text" (the default), "json" or "image".
	Output string
	// Stderr is "keep" (the default) or "drop". With "keep", stderr is part of the kept output,
	// and a success with text gives the model its end. With "drop", only a failure gives it.
	// The values that PassEnv names are masked in it.
	Stderr string
	// SuccessExitCodes are the exit codes that mean success. If it is nil, only 0 does.
	SuccessExitCodes []int
	// Asks lets the command ask a person questions.
	Asks bool
	// Connection gives the command a secret, in the variable that it names.
	Connection Connection
	// RejectedExitCode is the exit code by which the command says that the secret was refused. 0
	// means that it has no such code.
	RejectedExitCode int
	// ScopeExitCode is the exit code by which the command says that the secret lacks a scope. 0
	// means that it has no such code.
	ScopeExitCode int

	Options []dyntools.Option
}

// Check returns what is wrong with the config, without any I/O: a
// [*dyntools.ConfigError], or the error of [dyntools.Tool.Check].
func (c Config) Check() error {
	_, err := c.tool(nil)
	return err
}

// CheckProgram says why a call could not start a program, given a
// [Config]'s Dir and Env.
func CheckProgram(name, dir string, env map[string]string) error {
	path, err := launch.Program(name, dir, env)
	if err != nil {
		return err
	}
	_, err = exec.LookPath(path)
	if errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("the program %q does not exist", path)
	}
	if err != nil {
		return fmt.Errorf("the program %q is not executable", path)
	}
	if launch.IsPath(name) {
		return launch.CheckScript(path, env)
	}
	return nil
}

// command is a checked Config.
type command struct {
	Config
	set      *toolset
	template *template
}

// tool checks the config and builds its tool. set is nil if the tool will never be called.
func (c Config) tool(set *toolset) (*dyntools.Tool, error) {
	if len(c.InputSchema) == 0 {
		c.InputSchema = json.RawMessage(placeholder.NoArguments)
	}
	cmd := &command{Config: c, set: set}
	options := []dyntools.Option{
		dyntools.Type("command"),
		dyntools.Vet(cmd.vet),
		dyntools.Fingerprint(cmd.fingerprint),
		dyntools.CommandLine(cmd.commandLine),
		dyntools.KeepOutputSoFar(),
		dyntools.RunsInWorker(),
	}
	if c.Asks {
		options = append(options, dyntools.Asks())
	}
	if c.Connection != nil {
		options = append(options, dyntools.Uses(c.Connection))
	}
	tool := dyntools.NewTool(c.Name, c.Description, c.InputSchema, cmd.run, append(options, c.Options...)...)
	if err := tool.Check(); err != nil {
		return nil, err
	}
	return tool, cmd.compile()
}

func (c *command) compile() (err error) {
	c.template, err = newTemplate(c.Config)
	if err != nil {
		return err
	}
	if c.set != nil { // the tool is being opened, and not only checked
		c.template.pinned = c.Pinned
		c.template.pinned = c.template.locate().own
	}
	if !slices.Contains([]string{"", "text", outputJSON, outputImage}, c.Output) {
		err := fmt.Errorf(`it must be "text", "json" or "image", not %q`, c.Output)
		return &dyntools.ConfigError{Key: "output", Err: err}
	}
	if !slices.Contains([]string{"", "keep", stderrDrop}, c.Stderr) {
		return &dyntools.ConfigError{Key: "stderr", Err: fmt.Errorf(`it must be "keep" or "drop", not %q`, c.Stderr)}
	}
	if err := c.checkSuccessCodes(); err != nil {
		return &dyntools.ConfigError{Key: "success_exit_codes", Err: err}
	}
	if err := c.checkExitCodes(); err != nil {
		return err
	}
	return c.checkEnvironment()
}

func (c Config) checkSuccessCodes() error {
	if c.SuccessExitCodes != nil && len(c.SuccessExitCodes) == 0 {
		return errors.New("it needs at least one code, or no call could succeed")
	}
	for _, code := range c.SuccessExitCodes {
		switch {
		case code < 0 || code > 255:
			return fmt.Errorf("each code must be from 0 to 255, not %d", code)
		case code != 0 && code == c.RejectedExitCode:
			return fmt.Errorf("%d is the rejected_exit_code", code)
		case code != 0 && code == c.ScopeExitCode:
			return fmt.Errorf("%d is the scope_exit_code", code)
		}
	}
	return nil
}

// commandLine returns the words that a call would run.
func (c *command) commandLine(call *dyntools.Call) ([]string, error) {
	words, err := c.template.expand(c.template.locate(), call.Arguments)
	if err == nil && launch.IsPath(words[0]) {
		words[0], err = launch.Program(c.Command[0], c.Dir, c.Env)
	}
	return words, err
}

// vet refuses arguments that cannot be put into the command's words safely.
func (c *command) vet(arguments json.RawMessage) error {
	_, err := c.template.expand(c.template.locate(), arguments)
	return err
}
