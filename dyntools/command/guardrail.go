package command

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	jsonv2 "github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/toolsidecar/toolsidecar/dyntools"
	"github.com/toolsidecar/toolsidecar/dyntools/internal/launch"
	"github.com/toolsidecar/toolsidecar/dyntools/procgroup"
	"github.com/toolsidecar/toolsidecar/protocol"
)

// messageLimit is how many of each stream's first bytes a rejection shows.
const messageLimit = 4096

// InputGuardrail makes a guardrail of a command. It runs as a tool's command
// does, but its words have no placeholders and its stdin has the whole call. Any
// exit but 0 rejects, with the command's output as the message.
//
// Its program, if that has a slash, and its scripts are relative to dir, and never
// to the call's folder. A command that finds its code by its working folder, as npx
// does, runs in dir.
func InputGuardrail(dir string, words ...string) (dyntools.Option, error) {
	return Config{Dir: dir}.InputGuardrail(words...)
}

// InputGuardrail is the function [InputGuardrail] with the config's Dir and CheckScript.
func (c Config) InputGuardrail(words ...string) (dyntools.Option, error) {
	g, err := newGuardrail(c, words)
	if err != nil {
		return nil, err
	}
	check := func(ctx context.Context, call *dyntools.Call) error { return g.check(ctx, call, nil) }
	return dyntools.InputGuardrail(check), nil
}

// OutputGuardrail is like [InputGuardrail], and stdin also has the output.
func OutputGuardrail(dir string, words ...string) (dyntools.Option, error) {
	return Config{Dir: dir}.OutputGuardrail(words...)
}

// OutputGuardrail is the function [OutputGuardrail] with the config's Dir and CheckScript.
func (c Config) OutputGuardrail(words ...string) (dyntools.Option, error) {
	g, err := newGuardrail(c, words)
	if err != nil {
		return nil, err
	}
	check := func(ctx context.Context, call *dyntools.Call, output dyntools.Output) (dyntools.Output, error) {
		return output, g.check(ctx, call, describeOutput(output))
	}
	return dyntools.OutputGuardrail(check), nil
}

// guardedCall is a guardrail's stdin.
type guardedCall struct {
	ThreadID  string           `json:"threadId"`
	TurnID    string           `json:"turnId"`
	CallID    string           `json:"callId"`
	Tool      string           `json:"tool"`
	Arguments json.RawMessage  `json:"arguments"`
	Caller    *protocol.Caller `json:"caller,omitzero"`
	Cwd       string           `json:"cwd"`
	Output    *guardedOutput   `json:"output,omitzero"`
}

type guardedOutput struct {
	Kind       dyntools.OutputKind `json:"kind"`
	Text       string              `json:"text"`
	Structured json.RawMessage     `json:"structured,omitzero"`
	Media      []guardedMedia      `json:"media,omitempty"`
}

type guardedMedia struct {
	MediaType string `json:"mediaType"`
	Data      []byte `json:"data"`
}

// describeOutput converts a tool's output for a guardrail's stdin. If the output has only
// structured JSON, that is also given as the text, as it is to the model. A guardrail that
// reads only the text then still sees every result.
func describeOutput(output dyntools.Output) *guardedOutput {
	described := &guardedOutput{Kind: output.Kind, Structured: output.Structured}
	var texts []string
	for _, piece := range output.Content {
		if piece.Data != nil {
			described.Media = append(described.Media, guardedMedia{piece.MediaType, piece.Data})
		} else {
			texts = append(texts, piece.Text)
		}
	}
	described.Text = strings.Join(texts, "\n")
	if len(output.Content) == 0 {
		described.Text = string(output.Structured)
	}
	return described
}

// guardrail is a command that runs beside a tool: a guardrail's, a rule's or a preview's.
type guardrail struct{ config Config }

func newGuardrail(c Config, words []string) (guardrail, error) {
	switch {
	case len(words) == 0 || words[0] == "":
		return guardrail{}, errors.New("it needs a program")
	case strings.ContainsRune(strings.Join(words, ""), 0):
		return guardrail{}, errors.New("a word holds a NUL character")
	}
	dir, err := filepath.Abs(c.Dir)
	return guardrail{Config{Command: slices.Clone(words), Dir: dir, CheckScript: c.CheckScript}}, err
}

// CheckGuardrail says why a guardrail's command could not find its script.
func CheckGuardrail(dir string, words ...string) error {
	g, err := newGuardrail(Config{Dir: dir}, words)
	if err != nil {
		return err
	}
	located := g.locate()
	for _, script := range located.own {
		if _, err := os.Stat(script); errors.Is(err, fs.ErrNotExist) {
			return fmt.Errorf("the script %q does not exist; a guardrail takes none from the workspace, "+
				"nor does a rule or a preview", script)
		}
	}
	return nil
}

func (g guardrail) locate() location {
	var words []word
	for i, text := range g.config.Command {
		words = append(words, literalWord(text, i))
	}
	l := locator{dir: g.config.Dir, resolve: g.config.resolve, exclusive: true}
	return l.locate(words)
}

// describeCall returns the stdin of a guardrail or a rule. output may be nil.
func describeCall(call *dyntools.Call, output *guardedOutput) ([]byte, error) {
	input, err := jsonv2.Marshal(guardedCall{
		ThreadID:  call.ThreadID,
		TurnID:    call.TurnID,
		CallID:    call.CallID,
		Tool:      call.Tool,
		Arguments: call.Arguments,
		Caller:    call.Caller,
		Cwd:       call.Cwd,
		Output:    output,
	}, jsontext.AllowInvalidUTF8(true))
	if err != nil {
		return nil, errors.New("it is not valid JSON, so it cannot be checked") // the cause would quote it
	}
	return append(input, '\n'), nil
}

func (g guardrail) check(ctx context.Context, call *dyntools.Call, output *guardedOutput) error {
	input, err := describeCall(call, output)
	if err != nil {
		return err
	}
	stdout := launch.Prefix{Limit: messageLimit}
	stderr := launch.Prefix{Limit: messageLimit}
	err = g.run(ctx, call, input, &stdout, &stderr)
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		printed := strings.TrimSpace(stdout.String() + "\n" + stderr.String())
		return errors.New(cmp.Or(printed, describeExit(exit.ProcessState)))
	}
	if err != nil {
		return fmt.Errorf("its command did not start: %w", err)
	}
	return nil
}

func (g guardrail) run(ctx context.Context, call *dyntools.Call, input []byte, stdout, stderr *launch.Prefix) error {
	return g.runAt(ctx, g.locate(), call, input, stdout, stderr)
}

// runAt runs the command to its end, with the words of a location. Each run has its own keeper,
// since a guardrail belongs to no toolset that could close a shared one.
func (g guardrail) runAt(
	ctx context.Context, located location, call *dyntools.Call, input []byte, stdout, stderr *launch.Prefix,
) error {
	program, err := launch.Program(g.config.Command[0], g.config.Dir, g.config.Env)
	if err != nil {
		return err
	}
	cmd := &exec.Cmd{Path: program, Args: located.words, Dir: call.Cwd}
	cmd.Env = append(launch.Variables(g.config.Env, g.config.PassEnv), located.variables...)
	if located.usesFolder {
		cmd.Dir = g.config.Dir
	}
	if launch.IsPath(cmd.Args[0]) {
		cmd.Args[0] = program
	}
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	releaseScripts, err := g.config.holdScripts(located, cmd.Dir, stop)
	if err != nil {
		return err
	}
	defer releaseScripts()
	streams, err := attach(cmd, input, stdout, stderr)
	if err != nil {
		return err
	}
	defer streams.finish(0)
	keeper := procgroup.New()
	defer keeper.Close() //nolint:errcheck // the command has ended, and its verdict stands
	process, err := keeper.Start(cmd)
	streams.started()
	if err != nil {
		return launch.ExplainStart(cmd, err)
	}
	select {
	case <-process.Done():
		return process.Wait()
	case <-ctx.Done():
		process.Stop(call.Grace())
		return context.Cause(ctx)
	}
}
