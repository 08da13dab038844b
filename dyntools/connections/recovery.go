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

// MakesLink reports whether a tool gives a link. A link works only while its process runs.
func MakesLink(tool string) bool { return tool == handoffTool || tool == oauthTool }

type (
	connectionArgs struct {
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

// tools returns the recovery tools. They are read-only, since nothing is stored until a
// person uses a link. That also keeps the links out of the journal.
func (s *Set) tools() []*dyntools.Tool {
	const (
		aboutLinks = " Give the link to the person and do not open it yourself. It works once, for 15 minutes. " +
			"Never ask for a secret in the chat."
		list    = "List the connections to outside services, with their state and scopes. It never shows a secret."
		handoff = "Make a link to a page where the person enters the key of an api_key connection." + aboutLinks
		signIn  = "Make a link with which the person signs an oauth connection in." + aboutLinks
	)
	return []*dyntools.Tool{
		dyntools.Func(listTool, list, s.list, dyntools.ReadOnly()),
		dyntools.Func(handoffTool, handoff, s.createHandoff, dyntools.ReadOnly()),
		dyntools.Func(oauthTool, signIn, s.startOAuth, dyntools.ReadOnly()),
	}
}

func (s *Set) list(ctx context.Context, _ *dyntools.Call, _ struct{}) (listing, error) {
	return listing{s.List(ctx)}, nil
}

func (s *Set) createHandoff(ctx context.Context, _ *dyntools.Call, args connectionArgs) (handoffLink, error) {
	c, err := s.Find(args.Connection)
	if err != nil {
		return handoffLink{}, err
	}
	address, err := c.handoff(ctx)
	return handoffLink{URL: address}, err
}

func (s *Set) startOAuth(ctx context.Context, _ *dyntools.Call, args connectionArgs) (signInLink, error) {
	c, err := s.Find(args.Connection)
	if err != nil {
		return signInLink{}, err
	}
	address, _, err := c.startFlow(ctx, false)
	return signInLink{AuthorizationURL: address}, err
}
