package dyntools_test

import (
	"context"
	"strings"
	"testing"

	"github.com/toolsidecar/toolsidecar/dyntools"
	"github.com/toolsidecar/toolsidecar/protocol"
)

func TestToolsetsDescribeThemselves(t *testing.T) {
	late := dyntools.Toolset{
		Name: "late", Usage: "Use with care.",
		About: func(language string) protocol.Toolset {
			return protocol.Toolset{Locale: language, Tools: []protocol.ToolName{{Name: "b", DisplayName: "Bee"}, {Name: "gone"}}}
		},
		Open:  func(context.Context) ([]*dyntools.Tool, error) { return nil, nil },
		Watch: func(_ context.Context, update func([]*dyntools.Tool)) { update([]*dyntools.Tool{tool("b", mirror)}) },
	}
	h := newHost(t, dyntools.Options{Toolsets: []dyntools.Toolset{late}}, tool("a", mirror))
	for locale, language := range map[string]string{"": "en", "uk-UA": "uk", "UK": "uk", "uk_UA.UTF-8": "uk"} {
		list := wait(t, h.Toolsets(protocol.ToolsetListParams{Locale: locale})).Toolsets
		equal(t, list[0].Name+wire(t, list[0].Tools), `general[{"name":"a","displayName":"a"}]`)
		equal(t, list[1].Locale+wire(t, list[1].Tools), language+`[{"name":"b","displayName":"Bee"}]`)
	}
	contains(t, h.Declaration().Instructions, "outcome is unknown", "Use with care.")
	equal(t, strings.Contains(wait(t, h.Declare(protocol.DeclareParams{Tools: []string{"a"}})).Instructions, "care"), false)

	late.Usage = strings.Repeat("x", 851)
	_, err := dyntools.Open(t.Context(), dyntools.Options{Toolsets: []dyntools.Toolset{late}})
	contains(t, err.Error(), "the limit is 850")
}
