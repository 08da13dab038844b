package connections

import (
	"context"

	"github.com/toolsidecar/toolsidecar/dyntools"
)

// The recovery tools.
const (
	listTool    = "connections_list"
	handoffTool = "connections_create_handoff"
	oauthTool   = "oauth_start"
)

// ToolNames lists the tools of [Set.Toolset], sorted.
func ToolNames() []string { return []string{handoffTool, listTool, oauthTool} }

// MakesLink reports whether a tool gives a link, which ends with its process.
func MakesLink(tool string) bool { return tool == handoffTool || tool == oauthTool }

type (
	choice struct {
		Connection string `json:"connection" jsonschema:"description=The connection's name."`
	}
	listing struct {
		Connections []Status `json:"connections"`
	}
	handoffLink struct {
		URL string `json:"url"`
	}
	signInLink struct {
		AuthorizationURL string `json:"authorizationUrl"`
	}
)

// tools returns the recovery tools. They are read-only, which keeps their links
// out of the journal: nothing is stored until a person uses one.
func (s *Set) tools() []*dyntools.Tool {
	const handOver = " Give the link to the person and do not open it yourself. It works once, for 15 minutes. Never ask for a secret in the chat."
	return []*dyntools.Tool{
		dyntools.Func(listTool, "List the connections to outside services, with their state and scopes. It never shows a secret.", s.list, dyntools.ReadOnly()),
		dyntools.Func(handoffTool, "Make a link to a page where the person enters the key of an api_key connection."+handOver, s.createHandoff, dyntools.ReadOnly()),
		dyntools.Func(oauthTool, "Make a link with which the person signs an oauth connection in."+handOver, s.startOAuth, dyntools.ReadOnly()),
	}
}

func (s *Set) list(ctx context.Context, _ *dyntools.Call, _ struct{}) (listing, error) {
	return listing{s.List(ctx)}, nil
}

func (s *Set) createHandoff(ctx context.Context, _ *dyntools.Call, chosen choice) (link handoffLink, err error) {
	c, err := s.Find(chosen.Connection)
	if err == nil {
		link.URL, err = c.handoff(ctx)
	}
	return link, err
}

func (s *Set) startOAuth(ctx context.Context, _ *dyntools.Call, chosen choice) (link signInLink, err error) {
	c, err := s.Find(chosen.Connection)
	if err == nil {
		link.AuthorizationURL, _, err = c.startFlow(ctx, false)
	}
	return link, err
}
