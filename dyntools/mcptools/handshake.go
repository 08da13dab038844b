package mcptools

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/toolsidecar/toolsidecar/protocol"
)

const methodDiscover = "server/discover"

// greeting is the result of initialize, or of server/discover.
type greeting struct {
	ProtocolVersion   string   `json:"protocolVersion"`
	SupportedVersions []string `json:"supportedVersions"`
	Capabilities      struct {
		Tools struct {
			ListChanged bool `json:"listChanged"`
		} `json:"tools"`
	} `json:"capabilities"`
}

// greet agrees on a revision. It first probes for the modern one, for as long as
// patience lasts, since some older servers ignore what they do not know.
func (s *session) greet(ctx context.Context, patience time.Duration) error {
	if patience > 0 {
		probe, cancel := context.WithTimeout(ctx, patience)
		defer cancel()
		err := s.discover(probe)
		if _, signIn := errors.AsType[*protocol.AuthFailure](err); err == nil || signIn {
			return err
		}
		if probe.Err() == nil {
			return s.initialize(ctx)
		}
	}
	err := s.initialize(ctx)
	if _, refused := errors.AsType[*jsonrpc.Error](err); refused && s.discover(ctx) == nil {
		return nil // it was slow, and speaks nothing older
	}
	return err
}

func (s *session) discover(ctx context.Context) error {
	var g greeting
	if err := s.fetch(ctx, methodDiscover, params{}, &g); err != nil {
		return err
	}
	if !slices.Contains(g.SupportedVersions, modernRevision) {
		return errors.New("it does not speak " + modernRevision)
	}
	s.notifies = g.Capabilities.Tools.ListChanged
	s.revision.Store(modernRevision)
	return nil
}

func (s *session) initialize(ctx context.Context) error {
	var g greeting
	p := params{ProtocolVersion: legacyRevision, ClientInfo: clientInfo(), Capabilities: json.RawMessage(capabilities)}
	if err := s.fetch(ctx, "initialize", p, &g); err != nil {
		return err
	}
	if !slices.Contains(mcp.SupportedProtocolVersions(), g.ProtocolVersion) {
		return fmt.Errorf("it speaks the unknown MCP revision %.40q", g.ProtocolVersion)
	}
	s.revision.Store(g.ProtocolVersion)
	return s.link.post(ctx, notification("notifications/initialized", struct{}{}))
}
