package mcptools

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"mime"
	"net/http"
	"net/http/httptrace"
	"net/url"
	"regexp"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/toolsidecar/toolsidecar/protocol"
)

const (
	headerSession  = "Mcp-Session-Id"
	headerRevision = "Mcp-Protocol-Version"
	// resumptions is how often a broken stream is asked for its rest. That is a
	// GET, which runs nothing again.
	resumptions = 2
	// idleTimeout is below the 5 s after which Node and uvicorn close a connection. A
	// call sent just as they do would have an unknown outcome.
	idleTimeout = 4 * time.Second
	// longestRetry is the longest pause between the tries of a notification, and
	// longestTry is how long each stays open.
	longestRetry = 8 * time.Second
	longestTry   = time.Minute
)

var errNoStream = errors.New("it has no stream of notices")

// endpoint is the link to a Streamable HTTP server. Each message gets an SDK
// connection of its own, which costs no I/O. So a fault ends only its own request,
// and a question is known by the stream on which it came.
type endpoint struct {
	config    Config
	session   *session
	pool      *http.Transport
	transport http.RoundTripper // the pool, behind the connection if there is one
	sessionID atomic.Pointer[string]
}

func newEndpoint(c Config, s *session) (*endpoint, error) {
	target, err := url.Parse(c.URL)
	if err != nil {
		return nil, err
	}
	pool := &http.Transport{Proxy: http.ProxyFromEnvironment, ForceAttemptHTTP2: true, MaxIdleConnsPerHost: 64, IdleConnTimeout: idleTimeout}
	e := &endpoint{config: c, session: s, pool: pool, transport: pool}
	if c.Connection != nil {
		e.transport = c.Connection.Transport(target, pool)
	}
	return e, nil
}

// trip is the HTTP side of one message.
type trip struct {
	*endpoint
	header http.Header
	// listens says that this is an older server's stream of notices, which a GET
	// opens in place of subscriptions/listen.
	listens   bool
	connected atomic.Bool
}

func (t *trip) connect(ctx context.Context) mcp.Connection {
	conn, _ := (&mcp.StreamableClientTransport{ // it cannot fail
		Endpoint: t.config.URL, MaxRetries: resumptions, MaxEventSize: t.config.MessageLimit,
		HTTPClient: &http.Client{Transport: t, CheckRedirect: checkRedirect},
	}).Connect(ctx)
	return conn
}

func (e *endpoint) request(x *exchange) error {
	t := &trip{endpoint: e, header: x.header, listens: x.request.Method == methodListen && !e.session.modern()}
	conn := t.connect(x.ctx)
	defer func() { _ = conn.Close() }()
	ctx := httptrace.WithClientTrace(e.lingering(x), &httptrace.ClientTrace{GotConn: func(httptrace.GotConnInfo) { t.connected.Store(true) }})
	if err := conn.Write(ctx, x.request); err != nil {
		return t.explain(ctx, err)
	}
	for x.ctx.Err() == nil {
		message, err := conn.Read(x.ctx)
		if err != nil && x.ctx.Err() == nil {
			return fmt.Errorf("its reply broke off or could not be read (%s)", plain(err))
		} else if err == nil {
			e.session.receive(message, x)
		}
	}
	return nil
}

// lingering returns the context of an exchange's request. It outlasts a reply, so
// that the stream can end and its connection serve again.
func (e *endpoint) lingering(x *exchange) context.Context {
	ctx, cancel := context.WithCancel(e.session.ctx)
	context.AfterFunc(x.ctx, func() {
		if errors.Is(context.Cause(x.ctx), errAnswered) {
			time.AfterFunc(postTimeout, cancel)
		} else {
			cancel()
		}
	})
	return ctx
}

// lapsed reports whether the server refuses even a ping in this session.
func (e *endpoint) lapsed(ctx context.Context) bool {
	x := e.session.begin("ping", params{})
	defer x.end(nil)
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	conn := (&trip{endpoint: e}).connect(ctx)
	defer func() { _ = conn.Close() }()
	status, refused := errors.AsType[*statusError](conn.Write(ctx, x.request))
	return refused && status.mayBeLapse()
}

func (e *endpoint) post(ctx context.Context, message jsonrpc.Message) error {
	t := &trip{endpoint: e}
	conn := t.connect(ctx)
	defer func() { _ = conn.Close() }()
	if err := conn.Write(ctx, message); err != nil {
		return t.explain(ctx, err)
	}
	return nil
}

// deliver repeats a notification after a pause that grows. It leaves earlier tries
// open, since it cannot tell a slow link from one that has lost them.
func (e *endpoint) deliver(ctx context.Context, message jsonrpc.Message, failed func(error)) error {
	var tries sync.WaitGroup
	defer tries.Wait()
	ctx, end := context.WithCancelCause(ctx)
	defer end(nil)
	try := func() {
		limited, cancel := context.WithTimeout(ctx, longestTry)
		defer cancel()
		err := e.post(limited, message)
		switch {
		case err == nil:
			end(errAnswered)
		case isStale(err): // the server has forgotten the session, and will take nothing in it
			end(err)
		case ctx.Err() == nil:
			failed(err)
		}
	}
	pauses := doubling(postTimeout, longestRetry)
	for ctx.Err() == nil {
		tries.Go(try)
		sleep(ctx, pauses.NextBackOff(), nil)
	}
	if errors.Is(context.Cause(ctx), errAnswered) {
		return nil
	}
	return context.Cause(ctx)
}

// explain takes the SDK's wrapping off a failed POST, and tells whether the
// server may have acted on it.
func (t *trip) explain(ctx context.Context, err error) error {
	if failure, ok := errors.AsType[*protocol.AuthFailure](err); ok {
		return &untakenError{err: failure}
	}
	if status, ok := errors.AsType[*statusError](err); ok {
		return status.verdict(ctx, t)
	}
	if failed, ok := errors.AsType[*url.Error](err); ok {
		err = failed.Err
	}
	if errors.Is(err, errRedirect) || !t.connected.Load() {
		return &untakenError{err: errors.New(plain(err))}
	}
	return errors.New(plain(err))
}

// plain leaves out of an error any URL, which may hold a secret, and Go's types.
func plain(err error) string {
	if strings.Contains(err.Error(), "unmarshaling jsonrpc message") { // the SDK keeps only the text
		return "it is not a JSON-RPC message"
	}
	return regexp.MustCompile(` "https?://([^"\\]|\\.)*"`).ReplaceAllString(err.Error(), "")
}

var errRedirect = errors.New("it redirects")

// checkRedirect keeps the headers and the arguments at their origin.
func checkRedirect(next *http.Request, earlier []*http.Request) error {
	first := earlier[0]
	if next.URL.Scheme != first.URL.Scheme || next.URL.Host != first.URL.Host || next.Method != first.Method || len(earlier) > 5 {
		return fmt.Errorf("%w to %s://%s%s, which is not followed; give the final address as its url", errRedirect, next.URL.Scheme, next.URL.Host, next.URL.Path)
	}
	return nil
}

// RoundTrip adds what the session knows to a request of the SDK.
func (t *trip) RoundTrip(request *http.Request) (*http.Response, error) {
	request = request.Clone(request.Context())
	if t.listens && request.Method == http.MethodPost {
		_ = request.Body.Close() // it is in memory
		request.Method, request.Body, request.GetBody, request.ContentLength = http.MethodGet, nil, nil, 0
		request.Header = http.Header{"Accept": {"text/event-stream"}}
	}
	t.sign(request.Header)
	response, err := t.transport.RoundTrip(request)
	if err != nil {
		return nil, err
	}
	mediaType, _, _ := mime.ParseMediaType(response.Header.Get("Content-Type"))
	switch {
	case response.StatusCode >= http.StatusBadRequest:
		return nil, t.readStatus(request, response)
	case mediaType == "text/event-stream":
		if t.listens {
			t.session.listening()
		}
	case t.listens && response.StatusCode < http.StatusMultipleChoices:
		return nil, t.readStatus(request, response)
	default:
		response.Body = http.MaxBytesReader(nil, response.Body, int64(t.config.MessageLimit))
	}
	if id := response.Header.Get(headerSession); id != "" && t.session.revision.Load() == "" {
		t.sessionID.Store(&id)
	}
	response.Header.Del(headerSession) // else closing this one connection would end the session
	return response, nil
}

func (t *trip) sign(header http.Header) {
	for name, value := range t.config.Headers {
		header.Set(name, value)
	}
	maps.Copy(header, t.header)
	if revision, _ := t.session.revision.Load().(string); revision != "" {
		header.Set(headerRevision, revision)
		if id := t.sessionID.Load(); id != nil && !t.session.modern() {
			header.Set(headerSession, *id)
		}
	}
}

// close tells an older server that its session is over. Cancellations go first,
// since they need the session.
func (e *endpoint) close() {
	defer e.pool.CloseIdleConnections()
	e.session.awaitCancellations()
	ctx, cancel := context.WithTimeout(context.Background(), postTimeout)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodDelete, e.config.URL, nil)
	if err != nil || e.sessionID.Load() == nil || e.session.modern() {
		return
	}
	if response, err := (&trip{endpoint: e}).RoundTrip(request); err == nil {
		_, _ = io.Copy(io.Discard, response.Body)
		_ = response.Body.Close()
	}
}
