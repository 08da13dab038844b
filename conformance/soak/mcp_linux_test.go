package soak

import (
	"encoding/json"
	"fmt"
	"os"
	"strconv"
	"strings"
	"testing"
)

// serverVariable makes this executable an MCP server whose list has so many pages.
const serverVariable = "SOAK_MCP_PAGES"

func TestMain(m *testing.M) {
	if pages, err := strconv.Atoi(os.Getenv(serverVariable)); err == nil {
		serveMCP(pages)
		return
	}
	m.Run()
}

func serveMCP(pages int) {
	for in := json.NewDecoder(os.Stdin); ; {
		var r struct {
			ID     json.RawMessage
			Method string
			Params struct {
				Cursor    int `json:",string"`
				Arguments struct{ Reply, Log, Noise int }
			}
		}
		if in.Decode(&r) != nil {
			return
		}
		reply := `{"jsonrpc":"2.0","id":` + string(r.ID) + ","
		switch sizes := r.Params.Arguments; r.Method {
		case "initialize":
			fmt.Println(reply + `"result":{"protocolVersion":"2025-11-25","capabilities":{"tools":{}}}}`)
		case "tools/list":
			fmt.Println(reply + `"result":` + toolPage(r.Params.Cursor+1, pages) + "}")
		case "tools/call":
			_ = flood(os.Stderr, "FILL", "x", sizes.Log)
			_ = flood(os.Stdout, "FILL\n", "x", sizes.Noise)
			_ = flood(os.Stdout, reply+`"result":{"content":[{"type":"text","text":"FILL"}]}}`+"\n", "x", sizes.Reply)
		case "server/discover":
			fmt.Println(reply + `"error":{"code":-32601,"message":"no such method"}}`)
		}
	}
}

// toolPage has no tools unless it is the last.
func toolPage(page, pages int) string {
	if page < pages {
		return fmt.Sprintf(`{"tools":[],"nextCursor":"%d"}`, page)
	}
	tool := func(name, member string) string {
		return `{"name":"` + name + `","inputSchema":{"type":"object",` + member + `}}`
	}
	long := func(size int) string { return `"description":"` + strings.Repeat("x", size) + `"` }
	deep := func(levels int) string {
		return strings.Repeat(`"additionalProperties":{`, levels) + strings.Repeat("}", levels)
	}
	if pages > 1 {
		return `{"tools":[` + tool("print", long(1)) + "]}"
	}
	return `{"tools":[` + strings.Join([]string{
		tool("print", long(1)), tool("large", long(mib-kib)), tool("huge", long(4*mib)), tool("deep", deep(62)), tool("abyss", deep(900)),
	}, ",") + "]}"
}

func TestMCPServerLimits(t *testing.T) {
	self, err := os.Executable()
	check(t, err)
	line := sized(mib, 64*mib)
	server := func(pages int) string {
		return fmt.Sprintf(`tools.s = { type = "mcp", command = [%q], env.%s = "%d", start_timeout = "25s" }`, self, serverVariable, pages)
	}
	declared := func(p *process, want map[string]bool) {
		list := p.exchange(request("1", "tools/list", "{}"), `"tools"`).Line
		for name, wanted := range want {
			if strings.Contains(list, `"name":"s_`+name+`"`) != wanted {
				p.t.Errorf("%s is listed: %t", name, !wanted)
			}
		}
	}
	tryLimits(t, "", []limit{
		{name: "schemas", config: server(1), memory: 64 * mib, try: func(p *process) {
			declared(p, map[string]bool{"large": true, "huge": false, "deep": true, "abyss": false})
		}},
		{name: "pages, below", slow: true, config: server(1000), try: func(p *process) { declared(p, map[string]bool{"print": true}) }},
		{name: "pages, above", slow: true, config: server(1 << 30), try: func(p *process) {
			declared(p, map[string]bool{"print": false})
			p.await("the cause is logged", func() bool { return strings.Contains(p.Stderr(), "more than 1000 pages") })
		}},
		{name: "messages", slow: true, config: fmt.Sprint(server(2), "\nlimits.line = ", line), memory: 10 * line, try: func(p *process) {
			p.exchange(call("1", "t", "u", "s_print", fmt.Sprintf(`{"reply":%d}`, line-kib)), succeeded)
			p.exchange(call("2", "t", "u", "s_print", fmt.Sprintf(`{"reply":%d}`, base+4*line)), failed, "over the limit")
		}},
		{name: "other output", slow: true, config: server(2), memory: 4 * line, try: func(p *process) {
			p.exchange(call("1", "t", "u", "s_print", fmt.Sprintf(`{"reply":1,"log":%d,"noise":%[1]d}`, 5*line)), succeeded)
		}},
	})
}
