package mcpserver_test

import (
	"context"
	"encoding/json"
	"fmt"
	"net/url"
	"path/filepath"
	"strings"
	"testing"

	"github.com/toolsidecar/toolsidecar/dyntools"
	"github.com/toolsidecar/toolsidecar/protocol"
)

// promptServer stands for a wrapped server that has one prompt.
func promptServer() dyntools.Toolset {
	list := dyntools.NewRelay("wrapped/prompts", func(context.Context, *dyntools.Call) (dyntools.Result, error) {
		result := dyntools.Text("")
		result.MCP = func(dyntools.Checked) protocol.MCPReply {
			return protocol.MCPReply{Result: json.RawMessage(`{"prompts":[{"name":"greet"}]}`)}
		}
		return result, nil
	}, dyntools.Wrapped(protocol.MCPTool{}))
	return dyntools.Toolset{
		Name: "wrapped",
		Open: func(context.Context) ([]*dyntools.Tool, error) { return []*dyntools.Tool{list}, nil },
		Server: func() protocol.MCPServer {
			return protocol.MCPServer{Name: "wrapped", Requests: map[string]string{"prompts/list": list.Name()}}
		},
	}
}

func TestServersThatComeAndGoAreAnnounced(t *testing.T) {
	m := newMachine(t)
	m.door.Reloads = true
	h := m.dial()
	h.send(`{"jsonrpc":"2.0","id":0,"method":"initialize","params":{"protocolVersion":%q,"capabilities":{},"clientInfo":{"name":"test","version":"1"}}}`, older)
	h.next(`"prompts":{"listChanged":true},"resources":{"listChanged":true`)
	h.request(1, "tools/list")
	h.next(`"id":1,`)
	h.request(2, "prompts/list")
	h.next(`"prompts":\[\]`)
	for _, step := range []struct {
		sets []dyntools.Toolset
		list string
	}{{[]dyntools.Toolset{promptServer()}, `{"name":"wrapped_greet"}`}, {nil, ""}} {
		h.check(h.rt.Reload(t.Context(), dyntools.Options{Toolsets: step.sets}))
		h.next(`notifications/prompts/list_changed`)
		h.next(`notifications/tools/list_changed`)
		h.request(3, "prompts/list")
		h.next(`"prompts":\[` + step.list + `\]`)
	}
	h.quit()
}

func TestListHasTheToolsOfTheThreadsFolder(t *testing.T) {
	folder := t.TempDir()
	m := newMachine(t)
	m.runtime.ProjectOf = func(cwd string) string { return cwd }
	h := m.connect(older, forms)
	project := dyntools.Project{Name: folder, Tools: []*dyntools.Tool{newcomer()}, Toolsets: []dyntools.Toolset{promptServer()}}
	h.check(h.rt.SetProject(t.Context(), project))
	must(h.rt.Tools().Wait(t.Context())) // That change has been announced, to nobody.
	h.request(1, "tools/list")
	if list := h.next(`"id":1,`); strings.Contains(list, "newcomer") {
		t.Errorf("the server's folder has a project's tool: %s", list)
	}
	uri := url.URL{Scheme: "file", Path: filepath.ToSlash(folder)}
	there := h.with(fmt.Sprintf(`"codex/sandbox-state-meta":{"sandboxCwd":%q}`, uri.String()))
	there.call(2, "newcomer", "")
	h.next(`notifications/tools/list_changed`)
	h.next(`notifications/prompts/list_changed`)
	h.next(`"id":2,.*here`)
	h.request(3, "tools/list")
	h.next(`"id":3,.*newcomer`)
	there.request(4, "prompts/list")
	h.next(`wrapped_greet`)
	h.quit()
}
