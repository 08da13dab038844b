package mcpserver

import (
	"bytes"
	"encoding/base64"
	"fmt"
	"mime"
	"net/http"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/toolsidecar/toolsidecar/protocol"
	"github.com/toolsidecar/toolsidecar/rpc/internal/wire"
)

const (
	sessionHeader  = "Mcp-Session-Id"
	revisionHeader = "Mcp-Protocol-Version"
	methodHeader   = "Mcp-Method"
	nameHeader     = "Mcp-Name"
	argumentHeader = "Mcp-Param-"
	// headerKeyword marks a property of an input schema whose value is also sent as a header.
	headerKeyword = "x-mcp-header"
)

func checkMediaTypes(header http.Header) *httpError {
	if sent, _, _ := mime.ParseMediaType(header.Get("Content-Type")); sent != "application/json" {
		const cause = "Content-Type must be application/json"
		return refuseWith(http.StatusUnsupportedMediaType, protocol.InvalidRequest, cause)
	}
	if !accepts(header, "application/json") || !accepts(header, "text/event-stream") {
		const cause = "Accept must allow both application/json and text/event-stream"
		return refuseWith(http.StatusNotAcceptable, protocol.InvalidRequest, cause)
	}
	return nil
}

// accepts reports whether a request allows a media type. One with no Accept header allows all.
func accepts(header http.Header, wanted string) bool {
	family, _, _ := strings.Cut(wanted, "/")
	for _, line := range header.Values("Accept") {
		for entry := range strings.SplitSeq(line, ",") {
			allowed, _, _ := strings.Cut(entry, ";")
			allowed = strings.ToLower(strings.TrimSpace(allowed))
			if allowed == wanted || allowed == family+"/*" || allowed == "*/*" {
				return true
			}
		}
	}
	return header.Get("Accept") == ""
}

// mirrored is the part of a request's params that its headers repeat since [sinceRounds].
// A gateway may go by the headers, so a request whose body says something else is refused.
type mirrored struct {
	envelope
	Name      optional[string] `json:"name"`
	URI       optional[string] `json:"uri"`
	Arguments jsontext.Value   `json:"arguments"`
}

func (s *server) checkMirrored(r *http.Request, method string, said mirrored) error {
	revision := said.meta().revision()
	if revision == "" {
		return badMeta(mcp.MetaKeyProtocolVersion)
	}
	if err := checkHeader(r.Header, revisionHeader, revision); err != nil {
		return err
	}
	if err := checkHeader(r.Header, methodHeader, method); err != nil {
		return err
	}
	switch method {
	case methodRead:
		return checkHeader(r.Header, nameHeader, said.URI.value)
	case methodGetPrompt:
		return checkHeader(r.Header, nameHeader, said.Name.value)
	case methodCall:
		if err := checkHeader(r.Header, nameHeader, said.Name.value); err != nil {
			return err
		}
		return checkArguments(r.Header, s.schemaWithHeaders(r, said.Name.value), said.Arguments)
	}
	return nil
}

// mirroredSchema is what matters of a schema, or of one of its properties.
type mirroredSchema struct {
	Header     optional[string]                    `json:"x-mcp-header"`
	Properties map[string]optional[mirroredSchema] `json:"properties"`
}

// schemaWithHeaders returns a tool's input schema as hosts are shown it, if it names any header.
func (s *server) schemaWithHeaders(r *http.Request, name string) mirroredSchema {
	if !s.catalog.isLoaded() && len(s.serversOf("", name)) > 0 {
		s.catalog.await(r.Context())
	}
	t := s.catalog.tool(name)
	if t == nil {
		return mirroredSchema{}
	}
	keyword := []byte(headerKeyword)
	if !bytes.Contains(t.InputSchema, keyword) && (t.MCP == nil || !bytes.Contains(t.MCP.Definition, keyword)) {
		return mirroredSchema{}
	}
	schema, _ := wire.Decode[mirroredSchema](inputSchemaOf(*t, definitionOf(*t), host{}))
	return schema
}

func checkArguments(header http.Header, schema mirroredSchema, arguments jsontext.Value) error {
	if len(schema.Properties) == 0 {
		return nil
	}
	members := objectOf(arguments)
	for name, property := range schema.Properties {
		if suffix := property.value.Header.value; suffix != "" {
			if err := checkArgument(header, argumentHeader+suffix, members[name]); err != nil {
				return err
			}
		}
		if err := checkArguments(header, property.value, members[name]); err != nil {
			return err
		}
	}
	return nil
}

func checkArgument(header http.Header, name string, value jsontext.Value) error {
	switch value.Kind() {
	case '"':
		text, _ := wire.Decode[string](value)
		return checkHeader(header, name, text)
	case 't', 'f':
		return checkHeader(header, name, string(value))
	case '0':
		sent, err := headerValue(header, name)
		if err == nil && !isSameNumber(sent, string(value)) {
			return mismatch("the header %s does not match the body", name)
		}
		return err
	}
	if header.Get(name) != "" {
		return mismatch("the header %s has a value, and the body has none for it", name)
	}
	return nil
}

// isSameNumber compares by value, as far as a float64 holds every whole number.
func isSameNumber(a, b string) bool {
	const maxExact = 1<<53 - 1
	x, errX := strconv.ParseFloat(a, 64)
	y, errY := strconv.ParseFloat(b, 64)
	return a == b || errX == nil && errY == nil && x == y && max(x, -x) <= maxExact
}

func checkHeader(header http.Header, name, want string) error {
	sent, err := headerValue(header, name)
	if err == nil && sent != want {
		return mismatch("the header %s is %.100q, and the body has %.100q", name, sent, want)
	}
	return err
}

// headerValue returns the one value of a header. Text that is not plain ASCII comes as =?base64?...?=.
func headerValue(header http.Header, name string) (string, error) {
	values := header.Values(name)
	if len(values) != 1 {
		return "", mismatch("the header %s must be sent once", name)
	}
	encoded, hasPrefix := strings.CutPrefix(values[0], "=?base64?")
	encoded, hasSuffix := strings.CutSuffix(encoded, "?=")
	if !hasPrefix || !hasSuffix {
		return values[0], nil
	}
	decoded, err := base64.StdEncoding.DecodeString(encoded)
	if err != nil {
		return "", mismatch("the header %s is not valid Base64", name)
	}
	return string(decoded), nil
}

func mismatch(format string, args ...any) error {
	return &jsonrpc.Error{Code: mcp.CodeHeaderMismatch, Message: fmt.Sprintf(format, args...)}
}
