package dyntools

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/dustin/go-humanize/english"

	"github.com/toolsidecar/toolsidecar/dyntools/internal/schema"
	"github.com/toolsidecar/toolsidecar/protocol"
)

// RememberBy names the arguments that a later call must have the same values of, for a remembered
// approval to cover it. With no names it covers every call. The default is the arguments whose
// schema has an enum, a const or a boolean.
func RememberBy(arguments ...string) Option {
	return func(t *Tool) {
		if t.input == nil { // That fault has been noted.
			return
		}
		own := []string{}
		for i, name := range arguments {
			t.policy.refuse("remember_by."+strconv.Itoa(i), t.checkArgument(name))
			if declares(t.input, name) {
				own = append(own, name)
			}
		}
		if len(own) > 0 || len(arguments) == 0 { // A list that is all for other tools widens nothing.
			slices.Sort(own)
			t.policy.rememberBy = slices.Compact(own)
		}
	}
}

// NeverRemember has each approval hold for its own call alone.
func NeverRemember() Option { return func(t *Tool) { t.policy.neverRemember = true } }

// coverage says which later calls an approval of this one covers if it is remembered.
// The zero coverage is that of a call for which nothing is remembered, or looked up.
type coverage struct {
	// text is for the person.
	text string
	// values is a digest of the arguments that must be the same. It is empty if there are none.
	values []byte
}

func (x *execution) coverage() coverage {
	if x.ruleAsks() || x.tool.policy.neverRemember || protocol.IsSharedThread(x.call.ThreadID) {
		return coverage{}
	}
	names := x.tool.policy.rememberBy
	if names == nil {
		names = x.tool.input.Choices()
	}
	if len(names) == 0 {
		return coverage{text: "every call of " + x.tool.name}
	}
	parts := [][]byte{only(names, x.withDefaults(x.asked)).Canonical()}
	for _, name := range names {
		parts = append(parts, []byte(name))
	}
	sum := digest(parts...) // It is stored, so the recipe never changes.
	return coverage{text: x.tool.name + " with " + x.describeValues(names), values: sum[:]}
}

// describeValues names only the arguments that the prompt shows. It counts the others, of
// which a wrapped server's tool may have dozens.
func (x *execution) describeValues(names []string) string {
	arguments := schema.Decode(x.asked)
	var given []string
	for _, name := range names {
		if value := arguments.Member(name); value != nil {
			shown := x.rt.options.Secrets.line(name, maxShownValue) // An MCP server may have chosen it.
			given = append(given, shown+" = "+x.showValue(value))
		}
	}
	if absent := len(names) - len(given); absent > 0 {
		given = append(given, english.Plural(absent, "option", "")+" left unset")
	}
	return strings.Join(given, ", ")
}

// only returns the arguments that have those names in any case, since a tool may take one for the other.
func only(names []string, arguments schema.Object) schema.Object {
	kept := maps.Clone(arguments)
	maps.DeleteFunc(kept, func(name string, _ any) bool {
		return !slices.ContainsFunc(names, func(wanted string) bool { return strings.EqualFold(name, wanted) })
	})
	return kept
}
