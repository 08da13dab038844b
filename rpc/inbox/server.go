// Package inbox is the page of `toolsidecar web`, on which people answer questions, watch jobs and read
// the journal of all agents of a state. docs/web.md is its manual.
//
// Anyone may fetch the page's shell, which holds no data. Its script swaps a sign-in link for a session's
// token, and then polls for the HTML of the view in the address bar. No request stays open, so any number
// of tabs share a browser's few connections.
package inbox

import (
	"crypto/tls"
	"errors"
	"net"
	"time"

	"github.com/rs/zerolog"

	"github.com/toolsidecar/toolsidecar/dyntools"
	"github.com/toolsidecar/toolsidecar/rpc/internal/httpdoor"
)

// ErrNoTLS is the error of an address off loopback that has neither a certificate nor an https proxy.
var ErrNoTLS = errors.New("an address off loopback needs TLS")

// Options configure [Listen].
type Options struct {
	// User is the name under which a person answers, until they give their own.
	User string
	// Certificate, if set, has the server speak TLS.
	Certificate *tls.Certificate
	// PublicURL, if set, is the origin at which people reach the page through a proxy or a tunnel.
	// It must be https, unless it is on loopback.
	PublicURL string
	// Log gets the errors that belong to no request. It never gets a link or a token.
	Log zerolog.Logger
}

// Server is the page at a bound address.
type Server struct {
	door     *httpdoor.Server
	site     site
	sessions *sessions
}

// Listen binds an address of the form HOST:PORT. Requests wait for [Server.Start].
func Listen(address string, options Options) (*Server, error) {
	resolved, err := net.ResolveTCPAddr("tcp", address)
	if err != nil {
		return nil, err
	}
	name, _, _ := net.SplitHostPort(address) // It resolved, so it is well formed.
	site, err := newSite(name, resolved.IP, options)
	if err != nil {
		return nil, err
	}
	listener, err := net.Listen("tcp", resolved.String())
	if err != nil {
		return nil, err
	}
	_, site.port, _ = net.SplitHostPort(listener.Addr().String())
	if options.Certificate != nil {
		listener = tls.NewListener(listener, &tls.Config{Certificates: []tls.Certificate{*options.Certificate}})
	}
	return &Server{
		door:     httpdoor.New(listener, site.protect, options.Log),
		site:     site,
		sessions: &sessions{user: options.User, now: time.Now},
	}, nil
}

// Start serves the page until [Server.Close]. The runtime should have [dyntools.Options.AllAgents].
func (s *Server) Start(rt *dyntools.Runtime) { s.door.Start(newHandler(rt, s.sessions)) }

// NewLink returns a link that signs one person in, once, within [LinkLife]. They answer under
// the given name, if it is not empty. Whoever reads the link can approve any call.
func (s *Server) NewLink(name string) (string, error) {
	code, err := s.sessions.invite(name)
	if err != nil {
		return "", err
	}
	return s.site.origin() + "/#code=" + code, nil // A browser sends a fragment to no server.
}

// Close gives the requests under way a second to be answered, and frees the address.
func (s *Server) Close() error { return s.door.Close() }
