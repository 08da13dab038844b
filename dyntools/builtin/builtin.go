// Package builtin holds the tools that need no configuration.
package builtin

import (
	"context"
	"encoding/json"

	jsonv2 "github.com/go-json-experiment/json"

	"github.com/toolsidecar/toolsidecar/dyntools"
)

const (
	echoSchema = `{"type":"object","properties":{` +
		`"text":{"type":"string","description":"The text to return."}},` +
		`"required":["text"],"additionalProperties":false}`
	askUserSchema = `{"type":"object","properties":{` +
		`"question":{"type":"string","minLength":1,"description":"What to ask."},` +
		`"choices":{"type":"array","items":{"type":"string"},` +
		`"description":"Suggested answers. The person may give another."}},` +
		`"required":["question"],"additionalProperties":false}`
)

// Names lists the built-in tools, sorted.
func Names() []string { return []string{"ask_user", "echo"} }

// Tool returns the built-in tool of that name, if there is one.
func Tool(name string) (*dyntools.Tool, bool) {
	switch name {
	case "ask_user":
		const description = "Ask the person a question, and wait for the answer."
		options := []dyntools.Option{dyntools.ReadOnly(), dyntools.Asks(), dyntools.Resumable()}
		return dyntools.NewTool(name, description, json.RawMessage(askUserSchema), askUser, options...), true
	case "echo":
		const description = "Return the given text unchanged."
		return dyntools.NewTool(name, description, json.RawMessage(echoSchema), echo, dyntools.ReadOnly()), true
	}
	return nil, false
}

func echo(_ context.Context, call *dyntools.Call) (dyntools.Result, error) {
	return dyntools.Text(call.Text("text")), nil
}

func askUser(ctx context.Context, call *dyntools.Call) (dyntools.Result, error) {
	var arguments struct {
		Question string   `json:"question"`
		Choices  []string `json:"choices"`
	}
	if err := jsonv2.Unmarshal(call.Arguments, &arguments); err != nil {
		return dyntools.Result{}, err
	}
	answer, err := call.AskText(ctx, arguments.Question, arguments.Choices...)
	return dyntools.Text(answer), err
}
