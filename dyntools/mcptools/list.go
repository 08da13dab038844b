package mcptools

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/toolsidecar/toolsidecar/dyntools/internal/deadline"
)

// maxPages bounds a list whose cursors never repeat and never end.
const maxPages = 1000

// noLimit is the time limit of a list that a call waits for, since the call's own timeout
// bounds that. A server that does one thing at a time may be busy for that long.
const noLimit = 365 * 24 * time.Hour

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
	case <-s.outdated: // This list is the one that was asked for.
	default:
	}
	limit := s.StartTimeout
	if !session.listed.Load() {
		limit *= startOverrun
	}
	definitions, err := s.readPages(ctx, session, limit)
	return definitions, session, err
}

// readPages reads all pages of the list of tools. The limit is for each page.
func (s *server) readPages(ctx context.Context, session *session, limit time.Duration) ([]definition, error) {
	var definitions []definition
	var cursor, secondPage *string
	size := 0
	seen := map[string]bool{}
	for len(seen) < maxPages {
		p, err := session.readPage(ctx, cursor, limit)
		switch {
		case cursor != nil && *cursor == "" && pastEnd(p, err, *secondPage):
			p = page{}
		case err != nil:
			return nil, err
		}
		for _, d := range p.Tools {
			definitions = append(definitions, s.maskDefinition(d))
			size += len(d)
		}
		if size > s.MessageLimit {
			return nil, fmt.Errorf("its list of tools is over the limit of %d bytes", s.MessageLimit)
		}
		cursor = p.NextCursor
		if cursor == nil || seen[*cursor] { // A cursor that was seen before has nothing more to give.
			session.listed.Store(true)
			session.cursorLooped.Store(cursor != nil && *cursor != "")
			return definitions, nil
		}
		seen[*cursor] = true
		secondPage = cmp.Or(secondPage, cursor)
	}
	return nil, fmt.Errorf("its list of tools has more than %d pages", maxPages)
}

// pastEnd reports whether the reply to an empty cursor shows that the list had ended. In
// MCP that is a cursor like any other, but some servers use it to mark the end. Asked for
// that page, they refuse, or give the first page again with its cursor to the second.
func pastEnd(p page, err error, secondPage string) bool {
	if err != nil {
		return isRPCError(err)
	}
	return p.NextCursor != nil && *p.NextCursor == secondPage
}

// readPage reads one page. If it does not come in time, the session is replaced.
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
