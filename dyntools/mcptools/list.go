package mcptools

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	jsonv2 "github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/modelcontextprotocol/go-sdk/jsonrpc"

	"github.com/toolsidecar/toolsidecar/dyntools/internal/deadline"
)

// maxPages bounds a list whose cursors never repeat and never end.
const maxPages = 1000

// noLimit is for a list that a call waits for, which its own timeout bounds. A server
// that does one thing at a time may be busy with another call for that long.
const noLimit = 365 * 24 * time.Hour

// definition is a tool as its server lists it. It is read when it is offered, so
// that a faulty one spoils no other.
type definition = json.RawMessage

type page struct {
	Tools      []definition `json:"tools"`
	NextCursor *string      `json:"nextCursor"`
}

// list returns the server's tools, and the session that was asked, if any.
func (s *server) list(ctx context.Context) ([]definition, *session, error) {
	session, err := s.acquire(ctx)
	if err != nil {
		return nil, nil, err
	}
	defer session.release()
	select {
	case <-s.outdated: // this list answers it
	default:
	}
	limit := s.StartTimeout
	if !session.listed.Load() {
		limit *= startOverrun
	}
	definitions, err := s.readPages(ctx, session, limit)
	return definitions, session, err
}

// readPages gives the server limit for each page.
func (s *server) readPages(ctx context.Context, session *session, limit time.Duration) ([]definition, error) {
	var definitions []definition
	var cursor, second *string
	size, seen := 0, map[string]bool{}
	for len(seen) < maxPages {
		p, err := session.readPage(ctx, cursor, limit)
		switch {
		case cursor != nil && *cursor == "" && pastEnd(p, err, *second):
			p = page{}
		case err != nil:
			return nil, err
		}
		for _, d := range p.Tools {
			definitions, size = append(definitions, s.masked(d)), size+len(d)
		}
		if size > s.MessageLimit {
			return nil, fmt.Errorf("its list of tools is over the limit of %d bytes", s.MessageLimit)
		}
		if cursor = p.NextCursor; cursor == nil || seen[*cursor] { // the end, or a loop that has nothing more to give
			session.listed.Store(true)
			session.looped.Store(cursor != nil && *cursor != "")
			return definitions, nil
		}
		seen[*cursor], second = true, cmp.Or(second, cursor)
	}
	return nil, fmt.Errorf("its list of tools has more than %d pages", maxPages)
}

// pastEnd judges the reply to an empty cursor. MCP makes that a cursor like any
// other, but some servers mean the end by it. They refuse it, or give the first
// page again, which is known by its cursor to the second.
func pastEnd(p page, err error, second string) bool {
	_, refused := errors.AsType[*jsonrpc.Error](err)
	return refused || err == nil && p.NextCursor != nil && *p.NextCursor == second
}

// masked hides secrets in a definition's strings, but for the names that the
// server must get back and the words of its schema: a key may be "postgres".
func (s *server) masked(d definition) definition {
	var out bytes.Buffer
	lenient := jsonv2.JoinOptions(jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true))
	decoder, encoder := jsontext.NewDecoder(bytes.NewBuffer(d), lenient), jsontext.NewEncoder(&out, lenient)
	for {
		token, err := decoder.ReadToken()
		if err != nil { // its end, as it has been read once
			return bytes.TrimSpace(out.Bytes())
		}
		if token.Kind() == '"' {
			text := token.String()
			if safe := s.Secrets.Mask(text); safe != text && !readName(decoder) {
				token = jsontext.String(safe)
			}
		}
		_ = encoder.WriteToken(token) // it takes what the decoder gives
	}
}

// readName reports whether the string just read from a definition names something.
func readName(decoder *jsontext.Decoder) bool {
	within, count := decoder.StackIndex(decoder.StackDepth())
	at := decoder.StackPointer()
	if within == '[' {
		at = at.Parent()
	}
	return within == '{' && count%2 == 1 || at == "/name" || slices.Contains([]string{"type", "required", "$ref", headerKeyword}, at.LastToken())
}

// readPage has a session that does not answer in time replaced.
func (s *session) readPage(ctx context.Context, cursor *string, limit time.Duration) (p page, err error) {
	late := fmt.Errorf("it did not list its tools within %v", limit)
	ctx, cancel := deadline.WithTimeoutCause(ctx, limit, late)
	defer cancel()
	err = s.fetch(ctx, "tools/list", params{Cursor: cursor}, &p)
	if errors.Is(err, late) {
		s.retire()
	}
	return p, err
}
