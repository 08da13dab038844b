package mcpserver

import (
	"bytes"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/toolsidecar/toolsidecar/protocol"
	"github.com/toolsidecar/toolsidecar/rpc/internal/wire"
)

const instructions = "A tool may wait for a person's approval or answer. " +
	"If a call is refused, do not repeat it or work around the refusal. " +
	"If a tool reports that its outcome is unknown, check whether it took effect before you call it again."

// latestWithSessions is the revision of a host that asks initialize for one that it cannot have.
const latestWithSessions = "2025-11-25"

// revisions returns those that are served, newest first.
func revisions() []string {
	return []string{sinceRounds, latestWithSessions, "2025-06-18", "2025-03-26", "2024-11-05"}
}

func unsupported(revision string) error {
	data := encode(mcp.UnsupportedProtocolVersionData{Supported: revisions(), Requested: revision})
	const message = "unsupported protocol version"
	return &jsonrpc.Error{Code: mcp.CodeUnsupportedProtocolVersion, Message: message, Data: []byte(data)}
}

// identify returns the host that made a request: the one that the request describes, or
// else the one that was initialized. It refuses a method that the host's revision lacks.
func (c *client) identify(method string, m clientMeta) (host, error) {
	if !m.equal(c.accepted) && m.revision() >= sinceRounds {
		h, err := m.host()
		if err != nil {
			return host{}, err
		}
		c.identified = h
		c.accepted = m
	}
	if m.Revision != nil && m.equal(c.accepted) {
		return c.identified, checkNotRemoved(method)
	}
	switch {
	case method == methodDiscover || method == methodListen:
		return host{}, protocol.Errorf(protocol.UnknownMethod, "%s needs the revision %s", method, sinceRounds)
	case c.initialized == host{} && method != methodInitialize && method != methodPing:
		return host{}, protocol.Errorf(protocol.InvalidRequest, "%s is invalid before initialization", method)
	}
	return c.initialized, nil
}

func checkNotRemoved(method string) error {
	switch method {
	case methodInitialize, methodPing, methodSetLevel, methodSubscribe, methodUnsubscribe:
		return protocol.Errorf(protocol.UnknownMethod, "the revision %s has no method %s", sinceRounds, method)
	}
	return nil
}

func (m clientMeta) equal(other clientMeta) bool {
	return bytes.Equal(m.Revision, other.Revision) &&
		bytes.Equal(m.Info, other.Info) &&
		bytes.Equal(m.Capabilities, other.Capabilities)
}

func (m clientMeta) host() (host, error) {
	info, err := wire.Decode[clientInfo](m.Info)
	if err != nil {
		return host{}, badMeta(mcp.MetaKeyClientInfo)
	}
	can, err := wire.Decode[capabilities](m.Capabilities)
	if err != nil || m.Capabilities.Kind() != '{' {
		return host{}, badMeta(mcp.MetaKeyClientCapabilities)
	}
	if !slices.Contains(revisions(), m.revision()) {
		return host{}, unsupported(m.revision())
	}
	return newHost(m.revision(), info, can), nil
}

func badMeta(key string) error {
	return protocol.Errorf(protocol.InvalidInput, "the field %s of _meta is missing or invalid", key)
}

type initializeParams struct {
	envelope
	Revision     string       `json:"protocolVersion"`
	Capabilities capabilities `json:"capabilities"`
	Info         clientInfo   `json:"clientInfo"`
}

// greeting is what both initialize and server/discover say of the server.
type greeting struct {
	Capabilities *mcp.ServerCapabilities `json:"capabilities"`
	Instructions string                  `json:"instructions"`
}

type initializeResult struct {
	greeting
	Revision   string              `json:"protocolVersion"`
	ServerInfo *mcp.Implementation `json:"serverInfo"`
}

type discoverResult struct {
	resultHead
	freshness
	Revisions []string `json:"supportedVersions"`
	greeting
}

func (s *server) initialize(m message) error {
	p, before, err := paramsOf[initializeParams](m, "protocolVersion is a string, and the rest are objects")
	switch {
	case err != nil:
		return err
	case m.Params.Kind() != '{':
		return protocol.Errorf(protocol.InvalidInput, "params are missing")
	case before != host{}:
		return protocol.Errorf(protocol.InvalidRequest, "the session is initialized already")
	}
	if p.Revision >= sinceRounds || !slices.Contains(revisions(), p.Revision) {
		p.Revision = latestWithSessions
	}
	greeting := s.greet()
	s.mu.Lock()
	defer s.mu.Unlock()
	m.from.initialized = newHost(p.Revision, p.Info, p.Capabilities)
	reply(m.out, m.ID, initializeResult{greeting, p.Revision, s.info})
	return nil
}

func (s *server) discover(m message) error {
	_, h, err := paramsOf[envelope](m, "_meta is an object")
	if err != nil {
		return err
	}
	// Between two rounds no request is in flight, so Codex cannot report an
	// interrupt, and a late approval would run. When refused, it uses initialize.
	if h.isCodex() {
		return protocol.Errorf(protocol.UnknownMethod, "Codex is served through initialize")
	}
	reply(m.out, m.ID, discoverResult{s.head(h, resultComplete), uncached(h), revisions(), s.greet()})
	return nil
}

func (s *server) ping(m message) error {
	_, _, err := paramsOf[envelope](m, "_meta is an object")
	if err == nil {
		reply(m.out, m.ID, struct{}{})
	}
	return err
}

// greet may wait a few seconds for wrapped servers that are starting.
func (s *server) greet() greeting {
	ctx, cancel := context.WithTimeout(s.alive, greetingPatience)
	defer cancel()
	servers := s.awaitServers(ctx, "")
	texts := []string{strings.TrimSpace(instructions + "\n\n" + s.rt.Usage())}
	for _, wrapped := range servers {
		if wrapped.Instructions != "" {
			const label = "The MCP server %s, whose tools begin with %[1]s_, gives these instructions:\n%s"
			texts = append(texts, fmt.Sprintf(label, wrapped.Name, wrapped.Instructions))
		}
	}
	return greeting{s.declare(servers).capabilities(), strings.Join(texts, "\n\n")}
}
