package mcpserver

import (
	"errors"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/toolsidecar/toolsidecar/protocol"
)

// This file has the requests about a wrapped server's prompts, which are templates of
// messages. Elsewhere in this package a prompt is a question that is put to a person.

// noCompletions is the result for a server that offers none, where another does.
const noCompletions = `{"completion":{"values":[]}}`

type getPromptParams struct {
	errandParams
	Name string `json:"name"`
}

func (s *server) getPrompt(m message) error {
	p, h, err := paramsOf[getPromptParams](m, "name is a string")
	if err != nil {
		return err
	}
	params := forwarded(m)
	return s.startErrand(m, h, p.errandParams, func(e *errand) (jsontext.Value, error) {
		wrapped, name, err := e.findPrompt(p.Name)
		if err != nil {
			return nil, err
		}
		params["name"] = encode(name)
		return e.ask(wrapped, methodGetPrompt, params)
	})
}

// findPrompt returns the server of a prompt that is served as NAME_prompt, and the name that it has there.
func (e *errand) findPrompt(served string) (wrapped protocol.MCPServer, name string, err error) {
	if slices.ContainsFunc(e.server.serversOf(e.call.folder(), served), isStarting) {
		e.server.awaitStart(e.ctx, e.call.folder())
	}
	hasNone := func(other protocol.MCPServer) bool { return other.Requests[methodGetPrompt] == "" }
	servers := slices.DeleteFunc(e.server.serversOf(e.call.folder(), served), hasNone)
	if len(servers) == 1 {
		return servers[0], strings.TrimPrefix(served, servers[0].Name+"_"), nil
	}
	for i, l := range e.listAll(servers, methodPrompts) { // One server's name begins with another's.
		name := strings.TrimPrefix(served, l.server+"_")
		if slices.ContainsFunc(l.entries, func(entry object) bool { return entry.text("name") == name }) {
			return servers[i], name, nil
		}
	}
	return wrapped, "", protocol.Errorf(protocol.InvalidInput, "there is no prompt %.200q", served)
}

type completeParams struct {
	errandParams
	Ref object `json:"ref"`
}

func (s *server) complete(m message) error {
	p, h, err := paramsOf[completeParams](m, "ref is an object")
	if err != nil {
		return err
	}
	kind := p.Ref.text("type")
	if kind != "ref/prompt" && kind != "ref/resource" {
		return protocol.Errorf(protocol.InvalidInput, "the type of ref must be ref/prompt or ref/resource")
	}
	params := forwarded(m)
	return s.startErrand(m, h, p.errandParams, func(e *errand) (jsontext.Value, error) {
		if !s.declare(s.awaitServers(e.ctx, e.call.folder())).completions {
			return nil, notOffered(methodComplete)
		}
		if kind == "ref/prompt" {
			return e.completePrompt(p.Ref, params)
		}
		result, err := e.askAbout(p.Ref.text("uri"), methodComplete, params)
		if errors.Is(err, protocol.UnknownMethod) {
			return jsontext.Value(noCompletions), nil
		}
		return result, err
	})
}

func (e *errand) completePrompt(ref, params object) (jsontext.Value, error) {
	wrapped, name, err := e.findPrompt(ref.text("name"))
	if err != nil || wrapped.Requests[methodComplete] == "" {
		return jsontext.Value(noCompletions), err
	}
	ref["name"] = encode(name)
	params["ref"] = encode(ref)
	return e.ask(wrapped, methodComplete, params)
}
