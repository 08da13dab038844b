package dyntools

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"

	"github.com/toolsidecar/toolsidecar/persist"
	"github.com/toolsidecar/toolsidecar/protocol"
)

// Connection is a source of one credential. Package connections has the
// implementations. Its methods are safe for concurrent use. Where a person must
// act, their error is a [*protocol.AuthFailure]. It adds each secret to the
// runtime's [Secrets] before it hands it out.
type Connection interface {
	Name() string
	// Confirms reports whether a person confirms a new credential before its use.
	Confirms() bool
	// Check is run before a call that [Uses] the connection. It returns a
	// Confirmation if the credential still needs one.
	Check(ctx context.Context) (*Confirmation, error)
	// Variable returns the secret as a command gets it.
	Variable(ctx context.Context) (name, secret string, err error)
	// Transport signs the requests that go to the origin of target, and no
	// others. A response that refuses the credential becomes an error.
	Transport(target *url.URL, base http.RoundTripper) http.RoundTripper
}

// Confirmation is a credential that waits for a person's yes.
type Confirmation struct {
	// ID is the same for as long as the credential is, and does not reveal it.
	ID string
	// Description tells the person which credential it is.
	Description string
	// Settle records a yes, or a no.
	Settle func(ctx context.Context, confirmed bool) error
}

// Uses has a connection checked before each call, so that nobody is asked to
// approve a call that cannot work. The tool still fetches the credential itself.
func Uses(connection Connection) Option { return func(t *Tool) { t.connection = connection } }

// connect fails a call whose connection is not ready, and has a new credential
// confirmed.
func (j *job) connect() error {
	c := j.tool.connection
	if c == nil || j.bringsSecrets() {
		return nil
	}
	var pending *Confirmation
	err := j.takeSlot() // a check may run a command
	if err == nil {
		pending, err = j.checkConnection()
	}
	if err != nil || pending == nil {
		return err
	}
	answer, err := j.inquire(j.ctx, persist.Question{
		Kind: protocol.KindApproval, Connection: c.Name(),
		Title: fmt.Sprintf("Use the new credential of the connection %s?", c.Name()), Body: pending.Description,
	}, digest([]byte("connection"), []byte(c.Name()), []byte(pending.ID)))
	if err != nil {
		return err
	}
	if answer.Action != protocol.Dismiss {
		if err := pending.Settle(j.ctx, answer.Action == protocol.Submit); err != nil {
			return err
		}
	}
	if answer.Action != protocol.Submit {
		return failf("%s The credential of the connection %s was not confirmed. %s", notApproved, c.Name(), answer.Reason)
	}
	return nil
}

func (j *job) checkConnection() (*Confirmation, error) {
	ctx, cancel := context.WithTimeout(j.ctx, j.tool.timeout)
	defer cancel()
	pending, err := j.tool.connection.Check(ctx)
	j.recordDigests()
	if j.storable { // the check may have been the first to read the secret
		shown := j.rt.options.Secrets.maskJSON(j.call.Arguments)
		j.rt.mu.Lock()
		j.shown = shown
		j.rt.mu.Unlock()
	}
	if pending != nil && !j.tool.connection.Confirms() {
		return nil, errors.New("the connection wants a confirmation that it did not announce")
	}
	return pending, err
}

// authResult returns the result of a failure that a person can mend. Only its
// prose is masked: a key such as "code" must not spoil its names and codes.
func (s *Secrets) authResult(err error) (Result, bool) {
	found, ok := errors.AsType[*protocol.AuthFailure](err)
	if !ok {
		return Result{}, false
	}
	failure := *found
	r := &failure.Details.Recovery
	for _, prose := range []*string{&failure.Message, &r.ConnectionInstructions, &r.OAuthInstructions, &r.ScopeInstructions} {
		*prose = s.Mask(*prose)
	}
	// Neither can fail: they are strings throughout.
	text, _ := encodeValue(protocol.AuthResult{Error: &failure})
	value, _ := encodeValue(protocol.Rejection{Error: failure.Message, Details: &failure.Details})
	return Result{Content: []Content{{Text: string(text)}}, Structured: value, Failed: true, own: true, vetted: []string{string(text), string(value)}}, true
}
