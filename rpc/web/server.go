// Package web serves the tools and init jobs of a [dyntools.Runtime] over HTTP.
// It cannot call a tool or answer a question. docs/init.md is its manual.
package web

import (
	"context"
	"crypto/sha256"
	"crypto/subtle"
	"errors"
	"fmt"
	"log"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"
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
	// Log gets the errors that belong to no request. Its zero value drops them.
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
	name, _, _ := net.SplitHostPort(address) // It resolved, so it is well formed.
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
		Handler:        s.guard.protect(routes(rt)),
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

// Close gives the requests under way a second to be answered, and frees the
// address.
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

// guard keeps out web pages, which can reach loopback from the user's browser,
// and anyone without the token.
type guard struct {
	names    []string
	loopback bool
	token    string
}

func newGuard(name string, loopback bool, options Options) guard {
	g := guard{loopback: loopback, token: options.Token}
	for _, host := range append([]string{"localhost", name}, options.Hosts...) {
		if host != "" {
			g.names = append(g.names, hostName(host))
		}
	}
	return g
}

func hostName(host string) string {
	return strings.ToLower(strings.TrimSuffix((&url.URL{Host: host}).Hostname(), "."))
}

func (g guard) protect(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch {
		case !g.ownHost(r.Host):
			refuse(w, http.StatusForbidden, "the Host header does not name this server")
		case !sameOrigin(r):
			refuse(w, http.StatusForbidden, "requests from another origin are refused")
		case !g.authorized(r):
			w.Header().Set("WWW-Authenticate", "Bearer")
			refuse(w, http.StatusUnauthorized, "the Authorization header must be Bearer and the server's token")
		default:
			next.ServeHTTP(w, r)
		}
	})
}

// ownHost refuses a name that a stranger may have pointed at this address. Any
// port is accepted, and off loopback any IP address, since a tunnel or NAT changes them.
func (g guard) ownHost(host string) bool {
	name := hostName(host)
	ip, err := netip.ParseAddr(name)
	return slices.Contains(g.names, name) || err == nil && (ip.IsLoopback() || !g.loopback)
}

func sameOrigin(r *http.Request) bool {
	return !slices.ContainsFunc(r.Header.Values("Origin"), func(origin string) bool {
		return !strings.EqualFold(origin, "http://"+r.Host) && !strings.EqualFold(origin, "https://"+r.Host)
	})
}

// authorized compares sums, so that the time taken does not tell the length.
func (g guard) authorized(r *http.Request) bool {
	scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	got := sha256.Sum256([]byte(strings.TrimSpace(token)))
	want := sha256.Sum256([]byte(g.token))
	return g.token == "" || strings.EqualFold(scheme, "Bearer") && subtle.ConstantTimeCompare(got[:], want[:]) == 1
}
