// Package httpdoor is what the doors share to listen for HTTP: a bound address, and
// the guard that keeps out web pages and anyone without the token.
package httpdoor

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log"
	"net"
	"net/http"
	"sync"
	"time"

	"github.com/rs/zerolog"
)

// ErrNoToken is the error of an address off loopback that has no token.
var ErrNoToken = errors.New("an address off loopback needs a token")

// Options configure [Listen].
type Options struct {
	// Token, if set, must come with each request as a bearer token.
	Token string
	// Hosts are names under which clients reach the server, besides localhost,
	// the name in its address, and its IP addresses.
	Hosts []string
	// Log gets the errors that belong to no request.
	Log zerolog.Logger
}

// Server is a bound address.
type Server struct {
	listener net.Listener
	protect  func(http.Handler) http.Handler
	log      zerolog.Logger
	http     http.Server
	serving  sync.WaitGroup
}

// Listen binds an address of the form HOST:PORT. Requests wait for [Server.Start].
func Listen(address string, options Options) (*Server, error) {
	resolved, err := net.ResolveTCPAddr("tcp", address)
	if err != nil {
		return nil, err
	}
	name, _, _ := net.SplitHostPort(address) // It resolved, so it is well formed.
	g := newGuard(name, resolved.IP.IsLoopback(), options)
	if !g.loopback && options.Token == "" {
		return nil, ErrNoToken
	}
	listener, err := net.ListenTCP("tcp", resolved)
	if err != nil {
		return nil, err
	}
	return New(listener, g.protect, options.Log), nil
}

// New is [Listen] for a door that has a listener and a guard of its own.
func New(listener net.Listener, protect func(http.Handler) http.Handler, log zerolog.Logger) *Server {
	return &Server{listener: listener, protect: protect, log: log}
}

// URL returns the server's root, with the port that it got.
func (s *Server) URL() string { return "http://" + s.listener.Addr().String() }

// Start gives handler the requests that the guard lets in, until [Server.Close].
func (s *Server) Start(handler http.Handler) {
	s.http = http.Server{
		Handler:        s.protect(handler),
		ErrorLog:       log.New(s.log, "", 0),
		ReadTimeout:    10 * time.Second,
		IdleTimeout:    time.Minute,
		MaxHeaderBytes: 64 << 10,
	}
	s.serving.Go(func() {
		if err := s.http.Serve(s.listener); !errors.Is(err, http.ErrServerClosed) {
			s.log.Error().Err(err).Msg("HTTP is no longer served")
		}
	})
}

// Close gives the requests under way a second to be answered, and frees the address.
func (s *Server) Close() error {
	ctx, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	if s.http.Shutdown(ctx) != nil {
		_ = s.http.Close() // It would only repeat the listener's error.
	}
	s.serving.Wait()
	if err := s.listener.Close(); err != nil && !errors.Is(err, net.ErrClosed) {
		return fmt.Errorf("close %s: %w", s.URL(), err)
	}
	return nil
}

// problem is an error in the form of RFC 9457.
type problem struct {
	Type   string `json:"type"`
	Title  string `json:"title"`
	Status int    `json:"status"`
	Detail string `json:"detail"`
}

// Refuse responds with an error in the form of RFC 9457.
func Refuse(w http.ResponseWriter, status int, detail string) {
	Send(w, status, "application/problem+json", problem{"about:blank", http.StatusText(status), status, detail})
}

// Send responds with a body as JSON.
func Send(w http.ResponseWriter, status int, mediaType string, body any) {
	Begin(w, status, mediaType)
	_ = json.NewEncoder(w).Encode(body) // It fails only if the client has gone.
}

// Begin sends the status and the headers of a response that must not be cached.
func Begin(w http.ResponseWriter, status int, mediaType string) {
	w.Header().Set("Content-Type", mediaType)
	w.Header().Set("X-Content-Type-Options", "nosniff")
	w.Header().Set("Cache-Control", "no-store")
	w.WriteHeader(status)
}
