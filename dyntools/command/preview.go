package command

import (
	"context"
	"encoding/json"
	"errors"
	"maps"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/toolsidecar/toolsidecar/dyntools"
	"github.com/toolsidecar/toolsidecar/dyntools/internal/launch"
)

// previewLimit is how many of each stream's first bytes a preview gives. It is far more than a person
// is shown, so that masks and guardrails see what crosses the end of that.
const previewLimit = 1 << 20

// Preview makes a [dyntools.Preview] of a command, for any tool. Its words are filled in as a tool's
// are, and its stdin has the arguments. It runs before anyone has approved, so its code is found as
// that of an [InputGuardrail] is: in dir, and never in the call's folder.
func Preview(dir string, words ...string) dyntools.Option {
	return Config{Dir: dir}.Preview(words...)
}

// Preview is the function [Preview] with a command tool's Dir, Env, PassEnv, AllowDash, Flags
// and CheckScript.
func (c Config) Preview(words ...string) dyntools.Option {
	c.Command = slices.Clone(words)
	c.Flags = maps.Clone(c.Flags)
	maps.DeleteFunc(c.Flags, func(name, flag string) bool {
		i := slices.Index(words, "{"+name+"}")
		return flag != "" && (i < 1 || words[i-1] == flag) // The preview has no place for it, or has it already.
	})
	return dyntools.PreviewTemplate(c.Command, c.newPreview)
}

func (c Config) newPreview(inputSchema json.RawMessage) (_ dyntools.PreviewFunc, err error) {
	c.InputSchema = inputSchema
	if c.Dir, err = filepath.Abs(c.Dir); err != nil {
		return nil, err
	}
	t, err := newTemplate(c)
	if keyed, ok := errors.AsType[*dyntools.ConfigError](err); ok {
		return nil, keyed.Err
	}
	return t.preview, err
}

// preview returns the command's stdout, and then its stderr.
func (t *template) preview(ctx context.Context, call *dyntools.Call) (string, error) {
	l := locator{dir: t.config.Dir, resolve: t.config.resolve, exclusive: true}
	located := l.locate(t.split(t.config.Command))
	var err error
	if located.words, err = t.expand(located, call.Arguments); err != nil {
		return "", err
	}
	stdout := launch.Prefix{Limit: previewLimit}
	stderr := launch.Prefix{Limit: previewLimit}
	err = guardrail{t.config}.runAt(ctx, located, call, call.Arguments, &stdout, &stderr)
	text := strings.TrimRight(string(stdout.Kept), "\n") + "\n"
	text += launch.MaskPassed(string(stderr.Kept), t.config.PassEnv)
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		return text, errors.New(describeExit(exit.ProcessState))
	}
	return text, err
}
