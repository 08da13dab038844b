// Package prompt makes tools that return a text template, filled in with their
// arguments.
package prompt

import (
	"context"
	"encoding/json"
	"errors"
	"strings"

	"github.com/toolsidecar/toolsidecar/dyntools"
	"github.com/toolsidecar/toolsidecar/dyntools/internal/placeholder"
)

// Config describes a prompt tool.
type Config struct {
	Name        string
	Description string
	// Template is the result. In it {name} is replaced where name is a declared
	// argument: a string as it is, any other value as JSON, and an absent or null
	// one as nothing.
	Template string
	// InputSchema declares the arguments. Without it there are none.
	InputSchema json.RawMessage
	Options     []dyntools.Option
}

// New returns a read-only tool, or what is wrong with config: a
// [*dyntools.ConfigError], or the error of [dyntools.Tool.Check].
func New(config Config) (*dyntools.Tool, error) {
	if strings.TrimSpace(config.Template) == "" {
		return nil, &dyntools.ConfigError{Key: "template", Err: errors.New("it must not be empty")}
	}
	if len(config.InputSchema) == 0 {
		config.InputSchema = json.RawMessage(placeholder.NoArguments)
	}
	parts := placeholder.DeclaredBy(config.InputSchema).Split(config.Template)
	fill := func(_ context.Context, call *dyntools.Call) (dyntools.Result, error) {
		arguments, err := placeholder.Parse(call.Arguments)
		if err != nil {
			return dyntools.Result{}, err
		}
		return dyntools.Text(arguments.Fill(parts)), nil
	}
	options := append([]dyntools.Option{dyntools.Type("prompt"), dyntools.ReadOnly()}, config.Options...)
	tool := dyntools.NewTool(config.Name, config.Description, config.InputSchema, fill, options...)
	if err := tool.Check(); err != nil {
		return nil, err
	}
	return tool, nil
}
