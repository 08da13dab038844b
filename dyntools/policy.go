package dyntools

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/toolsidecar/toolsidecar/dyntools/internal/placeholder"
	"github.com/toolsidecar/toolsidecar/dyntools/internal/schema"
	"github.com/toolsidecar/toolsidecar/protocol"
)

// policy holds a tool's settings for approvals that may name its arguments.
type policy struct {
	rules []rule
	// ruleAsks says that one of the rules may ask.
	ruleAsks     bool
	ignoresAllow bool

	text    []placeholder.Part
	preview PreviewFunc
	// rememberBy is nil for the default.
	rememberBy    []string
	neverRemember bool

	// siblings is set while options are applied that several tools share. It gives their schemas.
	siblings func() []*schema.Schema
	// err is what is wrong with these settings.
	err error
}

// refuse notes a fault of the setting with that key. The first one stands.
func (p *policy) refuse(key string, err error) {
	if err != nil {
		p.err = cmp.Or[error](p.err, &ConfigError{Key: key, Err: err})
	}
}

// Share returns a function that makes options fit for several tools, such as those of one MCP
// server. inputSchemas gives those tools' schemas, and is called once at most. A rule, an
// [ApprovalText] or a preview then holds only for the tools that have the arguments which it names,
// and [RememberBy] has the names that a tool has. What suits none of the tools is still a fault.
func Share(inputSchemas func() []json.RawMessage) func(options ...Option) Option {
	siblings := sync.OnceValue(func() (all []*schema.Schema) {
		for _, raw := range inputSchemas() {
			if compiled, err := schema.Compile(raw); err == nil {
				all = append(all, compiled)
			}
		}
		return all
	})
	return func(options ...Option) Option {
		return func(t *Tool) {
			t.policy.siblings = siblings
			for _, option := range options {
				option(t)
			}
			t.policy.siblings = nil
		}
	}
}

// inputs returns the schemas of the tools that the present option is for, this one's first.
func (t *Tool) inputs() []*schema.Schema {
	if t.policy.siblings == nil {
		return []*schema.Schema{t.input}
	}
	return append([]*schema.Schema{t.input}, t.policy.siblings()...)
}

// declares reports whether a schema has arguments of all these names.
func declares(input *schema.Schema, names ...string) bool {
	own := input.Arguments()
	return !slices.ContainsFunc(names, func(name string) bool { return !slices.Contains(own, name) })
}

// checkArgument refuses a name that is no argument of any tool that the present option is for.
func (t *Tool) checkArgument(name string) error {
	if declares(t.input, name) {
		return nil
	}
	return schema.CheckArgumentOfAny(name, t.inputs()...)
}

// isForSibling reports whether texts have the placeholder of an argument that only another tool has.
func (t *Tool) isForSibling(texts ...string) bool {
	return slices.ContainsFunc(placeholder.Names(strings.Join(texts, " ")), func(name string) bool {
		return !declares(t.input, name) && t.checkArgument(name) == nil
	})
}

// withDefaults returns the call's arguments as rules and prompts see them.
func (x *execution) withDefaults(arguments json.RawMessage) schema.Object {
	return x.tool.input.WithDefaults(arguments)
}

// callWithDefaults returns a copy of a check's call that has defaults even if the tool takes [ExactArguments].
func (t *Tool) callWithDefaults(call *Call) *Call {
	filled := *call
	if t.exact {
		filled.Arguments = t.input.WithDefaults(call.Arguments).JSON()
	}
	return &filled
}

// line makes a text fit to be stored, and shown on one line of at most limit characters.
func (s *Secrets) line(text string, limit int) string {
	text = strings.Join(strings.FieldsFunc(s.Mask(text), isLineBreak), " ")
	if short := fmt.Sprintf("%.*s", limit, text); len(short) < len(text) {
		text = short + "…"
	}
	return protocol.Printable(text)
}

func isLineBreak(r rune) bool { return r == '\n' || r == '\r' }
