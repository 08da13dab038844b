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
func (x *execution) connect() error {
	c := x.tool.connection
	if c == nil || x.bringsSecrets() {
		return x.awaitEarlierConfirmation()
	}
	if err := x.live.TakeSlot(); err != nil { // A check may run a command.
		return err
	}
	pending, err := x.checkConnection()
	if err != nil {
		return err
	}
	if pending == nil {
		return x.awaitEarlierConfirmation()
	}
	question := persist.Question{
		Kind:       protocol.KindApproval,
		Connection: c.Name(),
		Title:      fmt.Sprintf("Use the new credential of the connection %s?", c.Name()),
		Body:       pending.Description,
	}
	basis := digest([]byte("connection"), []byte(c.Name()), []byte(pending.ID))
	asked, err := x.inquire(x.ctx, question, basis)
	x.confirming = &asked
	answer, err := x.answerTo(asked, err)
	if err != nil {
		return err
	}
	x.confirming = nil
	if answer.Action != protocol.Dismiss {
		if err := pending.Settle(x.ctx, answer.Action == protocol.Submit); err != nil {
			return err
		}
	}
	if answer.Action != protocol.Submit {
		return failf("%s The credential of the connection %s was not confirmed. %s",
			notApproved, c.Name(), answer.Reason)
	}
	return nil
}

// awaitEarlierConfirmation is for a call whose new definition needs no confirmation. If one was put
// to a person under the old, the call still needs their yes.
func (x *execution) awaitEarlierConfirmation() error {
	if x.confirming == nil {
		return nil
	}
	x.live.ReleaseSlot()
	answer, err := x.confirming.Answer(x.ctx)
	if err != nil {
		return err
	}
	x.confirming = nil
	if answer.Action != protocol.Submit {
		return failf("%s The credential was not confirmed. %s", notApproved, answer.Reason)
	}
	return nil
}

func (x *execution) checkConnection() (*Confirmation, error) {
	ctx, cancel := context.WithTimeout(x.ctx, x.tool.patience())
	defer cancel()
	pending, err := x.tool.connection.Check(ctx)
	x.recordDigests()
	if x.storable { // The check may have been the first to read the secret.
		x.shown = x.rt.options.Secrets.set().JSON(x.asked)
	}
	if pending != nil && !x.tool.connection.Confirms() {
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
	failure.Message = s.Mask(failure.Message)
	r.ConnectionInstructions = s.Mask(r.ConnectionInstructions)
	r.OAuthInstructions = s.Mask(r.OAuthInstructions)
	r.ScopeInstructions = s.Mask(r.ScopeInstructions)
	// Neither can fail: they are strings throughout.
	text, _ := encodeValue(protocol.AuthResult{Error: &failure})
	value, _ := encodeValue(protocol.Rejection{Error: failure.Message, Details: &failure.Details})
	result := Result{Content: []Content{{Text: string(text)}}, Structured: value, Failed: true, own: true}
	result.vetted = []string{string(text), string(value)}
	return result, true
}
