//go:build unix

package mcptools

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/toolsidecar/toolsidecar/protocol"
)

// onCall has fault answer the calls that hold the string "fault".
func (f folder) onCall(next http.Handler, fault http.HandlerFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		if r.Body = io.NopCloser(bytes.NewReader(body)); !bytes.Contains(body, []byte(`"fault"`)) {
			next.ServeHTTP(w, r)
			return
		}
		f.trace("sent")
		fault(w, r)
	}
}

func TestFailedPostIsNotSentAgain(t *testing.T) {
	t.Parallel()
	status := func(code int) http.HandlerFunc {
		return func(w http.ResponseWriter, _ *http.Request) { http.Error(w, "sorry", code) }
	}
	forbidden := func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("WWW-Authenticate", `Bearer realm="", error="insufficient_scope", scope="write"`)
		status(403)(w, r)
	}
	body := func(mediaType, text string) http.HandlerFunc {
		return func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Type", mediaType)
			_, _ = io.WriteString(w, text)
		}
	}
	for name, c := range map[string]struct {
		fault http.HandlerFunc
		state protocol.CallState
		want  string
	}{
		"hang-up":     {func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }, protocol.CallUnknown, "EOF"},
		"cut stream":  {body("text/event-stream", ": wait\n\n"), protocol.CallUnknown, "without response"},
		"cut JSON":    {body("application/json", `{"jsonrpc":`), protocol.CallUnknown, "could not be read"},
		"page":        {body("text/html", "<p>"), protocol.CallUnknown, "text/html"},
		"502":         {status(502), protocol.CallUnknown, "502 Bad Gateway: sorry"},
		"429":         {status(429), protocol.CallFailed, "429 Too Many Requests"},
		"403":         {forbidden, protocol.CallFailed, `s refused the call: it answered 403 Forbidden: sorry (it asks for the scope "write")`},
		"no JSON-RPC": {body("application/json", `[1]`), protocol.CallUnknown, "(it is not a JSON-RPC message)"},
		"400":         {status(400), protocol.CallFailed, "400 Bad Request"},
		"401":         {status(401), protocol.CallFailed, "must name a connection"},
		"redirect":    {http.RedirectHandler("http://127.0.0.1:1/mcp", http.StatusTemporaryRedirect).ServeHTTP, protocol.CallFailed, "redirects to http://127.0.0.1:1/mcp"},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFolder(t)
			config := f.endpoint(t, f.onCall(f.handler(t, legacyRevision), c.fault))
			config.URL += "?token=marker"
			h := newHost(t, config)
			call := h.send("s_mirror", `{"fault":1}`)
			equal(t, strings.Contains(call.fails(c.want), "marker"), false)
			equal(t, call.state(), c.state)
			h.send("s_mirror", `{}`).gives()
			equal(t, f.count("sent"), 1)
		})
	}
}

func TestLapsedSessionIsRenewed(t *testing.T) {
	f := newFolder(t)
	var handler atomic.Value
	handler.Store(f.handler(t, legacyRevision))
	h := newHost(t, f.endpoint(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		handler.Load().(http.Handler).ServeHTTP(w, r)
	})))
	h.send("s_mirror", `{}`).gives()
	handler.Store(f.handler(t, legacyRevision))
	h.send("s_mirror", `{}`).gives()
	equal(t, f.count("mirror"), 2)
	equal(t, h.warned(), "")
}

func TestHeadersGoAlongAndConnectionsAreKept(t *testing.T) {
	f := newFolder(t)
	next := f.handler(t, legacyRevision)
	var addresses sync.Map
	c := f.endpoint(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if _, known := addresses.LoadOrStore(r.RemoteAddr, true); !known {
			f.trace("connection")
		}
		if f.trace(r.Method); r.Header.Get("X-Team") != "blue" {
			t.Errorf("a %s lacks the header", r.Method)
		}
		next.ServeHTTP(w, r)
	}))
	c.Headers = map[string]string{"X-Team": "blue"}
	h := newHost(t, c)
	for range 40 {
		h.send("s_mirror", `{}`).gives()
	}
	if n := f.count("connection"); n > 20 {
		t.Fatalf("40 calls took %d connections", n)
	}
	h.stop()
	equal(t, f.count(http.MethodDelete), 1)
}

// modernEndpoint answers each request but server/discover with the member that
// reply returns. An error has the status 400.
func (f folder) modernEndpoint(t *testing.T, reply func(header http.Header, cursor *string) string) Config {
	return f.endpoint(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var request struct {
			ID     json.RawMessage
			Method string
			Params struct{ Cursor *string }
		}
		if err := json.NewDecoder(r.Body).Decode(&request); err != nil {
			t.Error(err)
		}
		member := `"result":{"supportedVersions":["` + modernRevision + `"]}`
		if request.Method != methodDiscover {
			member = reply(r.Header, request.Params.Cursor)
		}
		if w.Header().Set("Content-Type", "application/json"); strings.HasPrefix(member, `"error"`) {
			w.WriteHeader(http.StatusBadRequest)
		}
		fmt.Fprintf(w, `{"jsonrpc":"2.0","id":%s,%s}`, request.ID, member)
	}))
}

func TestEmptyCursor(t *testing.T) {
	for name, c := range map[string]struct{ reply, want string }{
		"leads on":     {`"result":{"tools":[{"name":"b"}]}`, "s_a s_b"},
		"starts again": {`"result":` + pageOf("", "a"), "s_a"},
		"is refused":   {`"error":{"code":-32602,"message":"bad cursor"}`, "s_a"},
	} {
		t.Run(name, func(t *testing.T) {
			h := newHost(t, newFolder(t).modernEndpoint(t, func(_ http.Header, cursor *string) string {
				if cursor != nil {
					return c.reply
				}
				return `"result":` + pageOf("", "a")
			}))
			equal(t, h.names(), c.want)
			equal(t, h.warned(), "")
		})
	}
}

func TestNameHeaderIsEncoded(t *testing.T) {
	h := newHost(t, newFolder(t).modernEndpoint(t, func(header http.Header, _ *string) string {
		return fmt.Sprintf(`"result":{"tools":[{"name":"größe"}],"content":[{"type":"text","text":%q}]}`, header.Get("Mcp-Name"))
	}))
	h.send(h.names(), `{}`).gives("=?base64?Z3LDtsOfZQ==?=")
}

func TestToolWithFaultyHeaderIsLeftOut(t *testing.T) {
	const region = `{"type":"string","x-mcp-header":"Region"}`
	faults := map[string]string{
		`"a":{"type":"string","x-mcp-header":""}`:                             `"" is not a header's name`,
		`"a":{"type":"string","x-mcp-header":"a b"}`:                          `"a b" is not a header's name`,
		`"a":{"type":"string","x-mcp-header":7}`:                              "7 is not a header's name",
		`"a":` + region + `,"b":{"type":"integer","x-mcp-header":"REGION"}`:   `"REGION" is given twice`,
		`"a":{"type":"number","x-mcp-header":"Size"}`:                         `"Size" is not on a string`,
		`"a":{"x-mcp-header":"Any"}`:                                          `"Any" is not on a string`,
		`"a":{"type":"array","items":{"type":"string","x-mcp-header":"One"}}`: `"One" is not on a property`,
		`"a":{"anyOf":[{"properties":{"b":` + region + `}}]}`:                 `"Region" is not on a property`,
	}
	tools := []string{`{"name":"sound","inputSchema":{"properties":{"x-mcp-header":{"default":{"x-mcp-header":""}},"at":{"properties":{"region":` + region +
		`,"n":{"type":["integer","null"],"x-mcp-header":"N"}}}}}}`}
	for properties := range faults {
		tools = append(tools, fmt.Sprintf(`{"name":"t%d","inputSchema":{"properties":{%s}}}`, len(tools), properties))
	}
	list := `"tools":[` + strings.Join(tools, ",") + "]"
	f := newFolder(t)
	h := newHost(t, f.modernEndpoint(t, func(header http.Header, _ *string) string {
		return fmt.Sprintf(`"result":{%s,"content":[{"type":"text","text":"%v %v"}]}`, list, header["Mcp-Param-Region"], header["Mcp-Param-N"])
	}))
	equal(t, h.names(), "s_sound")
	contains(t, h.warned(), slices.Collect(maps.Values(faults))...)
	h.send("s_sound", `{"at":{"region":"eu","n":4.0}}`).gives("[eu] [4]")
	h.send("s_sound", `{"at":{"n":null}}`).gives("[] []")

	f.write("list", "{"+list+"}") // stdio has no headers
	equal(t, len(newHost(t, f.program("raw")).tools()), len(tools))
}

// The SDK keeps only the text of a failed resumption, with the address as net/http spells it.
func TestErrorQuotesNoAddress(t *testing.T) {
	for _, address := range []string{"https://me:***@example.com/mcp?token=marker", `https://example.com/mcp/?a="&token=marker`} {
		equal(t, errorText(&url.Error{Op: "Get", URL: address, Err: io.EOF}), "Get: EOF")
	}
}

func TestHeaderMismatchRenewsTheList(t *testing.T) {
	var changed atomic.Bool
	h := newHost(t, newFolder(t).modernEndpoint(t, func(header http.Header, _ *string) string {
		switch {
		case header.Get("Mcp-Method") == methodCall:
			changed.Store(true)
			return `"error":{"code":-32020,"message":"a header is missing"}`
		case changed.Load():
			return `"result":{"tools":[{"name":"a"},{"name":"b"}]}`
		}
		return `"result":{"tools":[{"name":"a"}]}`
	}))
	equal(t, h.names(), "s_a")
	h.send("s_a", `{}`).fails("a header is missing")
	eventually(t, "the new list", func() bool { return h.names() == "s_a s_b" })
}
