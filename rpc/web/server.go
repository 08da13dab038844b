// Package web serves the tools and init jobs of a [dyntools.Runtime] over HTTP.
// It cannot call a tool or answer a question. docs/init.md is its manual.
package web

import (
	"context"
	"errors"
	"fmt"
	"log"
	"net"
	"net/http"
	"sync"
	"time"

	"github.com/rs/zerolog"

	"github.com/toolsidecar/toolsidecar/dyntools"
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
	// Log hears of what no request can be told. Its zero value drops all.
	Log zerolog.Logger
}

// Server is a bound address.
type Server struct {
	listener net.Listener
	guard    guard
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
	name, _, _ := net.SplitHostPort(address) // it has been resolved
	g := newGuard(name, resolved.IP.IsLoopback(), options)
	if !g.loopback && options.Token == "" {
		return nil, ErrNoToken
	}
	listener, err := net.ListenTCP("tcp", resolved)
	if err != nil {
		return nil, err
	}
	return &Server{listener: listener, guard: g, log: options.Log}, nil
}

// URL returns the server's root, with the port that it got.
func (s *Server) URL() string { return "http://" + s.listener.Addr().String() }

// Start serves rt until [Server.Close]. Close rt first: while that ends, a
// request to start a job is answered 503.
func (s *Server) Start(rt *dyntools.Runtime) {
	s.http = http.Server{
		Handler: s.guard.protect(routes(rt)), ErrorLog: log.New(s.log, "", 0),
		ReadTimeout: 10 * time.Second, IdleTimeout: time.Minute, MaxHeaderBytes: 64 << 10,
	}
	s.serving.Go(func() {
		if err := s.http.Serve(s.listener); !errors.Is(err, http.ErrServerClosed) {
			s.log.Error().Err(err).Msg("HTTP is no longer served")
		}
	})
}

// Close gives the requests under way a second to be answered, and frees the
// address.
func (s *Server) Close() error {
	ctx, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	if s.http.Shutdown(ctx) != nil {
		_ = s.http.Close() // it would only repeat an error of the listener's
	}
	s.serving.Wait()
	if err := s.listener.Close(); err != nil && !errors.Is(err, net.ErrClosed) {
		return fmt.Errorf("close %s: %w", s.URL(), err)
	}
	return nil
}
