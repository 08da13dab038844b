package mcptools

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/toolsidecar/toolsidecar/dyntools/internal/bearer"
)

// statusError is an HTTP response that carries no result.
type statusError struct {
	code      int
	body      string
	inSession bool           // the request named a session
	reply     *jsonrpc.Error // the body, if it is one
}

func (e *statusError) Error() string {
	return strings.TrimSuffix(fmt.Sprintf("it answered %d %s: %s", e.code, http.StatusText(e.code), e.body), ": ")
}

func (t *transfer) readStatus(request *http.Request, response *http.Response) error {
	defer response.Body.Close()
	body, _ := io.ReadAll(io.LimitReader(response.Body, maxBuffered)) // The status says enough without it.
	status := &statusError{code: response.StatusCode, inSession: request.Header.Get(headerSession) != ""}
	text := string(body)
	var reply struct {
		Error *jsonrpc.Error `json:"error"`
	}
	if decode(body, &reply) == nil && reply.Error != nil && reply.Error.Code != 0 {
		status.reply = reply.Error
		text = reply.Error.Message
	}
	oneLine := strings.Join(strings.Fields(t.config.Secrets.Mask(text)), " ")
	status.body = fmt.Sprintf("%.*s", maxReason/4, oneLine)
	if scope := bearer.Challenge(response)["scope"]; scope != "" {
		clause := fmt.Sprintf(" (it asks for the scope %.300q)", t.config.Secrets.Mask(scope))
		status.body = strings.TrimSpace(status.body + clause)
		if status.reply != nil {
			status.reply.Message += clause
		}
	}
	return status
}

// mayMeanExpired reports whether the status may say that the session is over. The protocol
// uses 404 for that, but many servers say 400, or 403 after another sign-in.
func (e *statusError) mayMeanExpired() bool {
	codes := []int{http.StatusNotFound, http.StatusBadRequest, http.StatusForbidden}
	return e.inSession && slices.Contains(codes, e.code)
}

// classify says what the status means for the request. Only a 4xx shows that the server did
// not act on it. A gateway also gives a 5xx when the server has died in the middle of a call.
func (e *statusError) classify(ctx context.Context, t *transfer) error {
	switch {
	case e.code >= http.StatusInternalServerError:
		return e
	case t.opensStream:
		return errNoStream
	case e.mayMeanExpired() && t.sessionExpired(ctx):
		t.session.retire()
		return &unprocessedError{err: e, stale: true}
	case e.code == http.StatusUnauthorized && t.config.Connection == nil:
		return &unprocessedError{err: fmt.Errorf("%w; it needs a sign-in, so its config must name a connection", e)}
	case e.reply != nil:
		if e.reply.Code == mcp.CodeHeaderMismatch {
			t.session.relist() // The tool may now want other headers.
		}
		return e.reply
	}
	return &unprocessedError{err: e}
}
