package mcptools

import (
	"context"
	"fmt"
	"io"
	"net/http"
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

func (t *trip) readStatus(request *http.Request, response *http.Response) error {
	defer response.Body.Close()
	body, _ := io.ReadAll(io.LimitReader(response.Body, maxHeld)) // the status says enough without it
	status := &statusError{code: response.StatusCode, inSession: request.Header.Get(headerSession) != ""}
	var reply struct {
		Error *jsonrpc.Error `json:"error"`
	}
	if decode(body, &reply) == nil && reply.Error != nil && reply.Error.Code != 0 {
		status.reply, body = reply.Error, []byte(reply.Error.Message)
	}
	status.body = fmt.Sprintf("%.*s", maxReason/4, strings.Join(strings.Fields(t.config.Secrets.Mask(string(body))), " "))
	if scope := bearer.Challenge(response)["scope"]; scope != "" {
		clause := fmt.Sprintf(" (it asks for the scope %.300q)", t.config.Secrets.Mask(scope))
		if status.body = strings.TrimSpace(status.body + clause); status.reply != nil {
			status.reply.Message += clause
		}
	}
	return status
}

// mayBeLapse reports whether the status may say that the session is over. 404 is the
// protocol's word for that, but many servers say 400, or 403 after another sign-in.
func (e *statusError) mayBeLapse() bool {
	return e.inSession && (e.code == http.StatusNotFound || e.code == http.StatusBadRequest || e.code == http.StatusForbidden)
}

// verdict says what the status means for the request. Only a 4xx shows that it
// was not acted on: a gateway gives a 5xx for a server that died half way too.
func (e *statusError) verdict(ctx context.Context, t *trip) error {
	switch {
	case e.code >= http.StatusInternalServerError:
		return e
	case t.listens:
		return errNoStream
	case e.mayBeLapse() && t.lapsed(ctx):
		t.session.retire()
		return &untakenError{err: e, stale: true}
	case e.code == http.StatusUnauthorized && t.config.Connection == nil:
		return &untakenError{err: fmt.Errorf("%w; it needs a sign-in, so its config must name a connection", e)}
	case e.reply != nil:
		if e.reply.Code == mcp.CodeHeaderMismatch {
			t.session.relist() // the tool may now want other headers
		}
		return e.reply
	}
	return &untakenError{err: e}
}
