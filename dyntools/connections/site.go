package connections

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"log"
	"maps"
	"net"
	"net/http"
	"slices"
	"sync"
	"time"
)

const (
	linkLife = 15 * time.Minute
	// maxLinks is how many links may be open. A further one ends the oldest.
	maxLinks = 100
	// linger is how long a fixed port is held once no link needs it.
	linger = 2 * time.Second
)

// link lets one credential be entered for one connection.
type link struct {
	connection *Connection
	flow       *flow // nil for a key
	expiry     time.Time
	taken      bool // a request is using it
}

// site serves the pages on loopback, from the first link on.
type site struct {
	set     *Set
	serving sync.WaitGroup

	mu     sync.Mutex
	server *http.Server
	links  map[[sha256.Size]byte]*link // by their tokens' hashes, so that no lookup's time tells of one
	idle   *time.Timer
}

// issue opens a link, and returns the site's address and the link's token.
func (s *site) issue(l *link) (base, token string, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.server == nil {
		if err := s.listenLocked(); err != nil {
			return "", "", err
		}
	}
	if len(s.links) >= maxLinks {
		s.dropLocked(slices.MinFunc(slices.Collect(maps.Values(s.links)), func(a, b *link) int { return a.expiry.Compare(b.expiry) }))
	}
	// The wall clock, as the monotonic one stands still while a laptop sleeps.
	token, l.expiry = rand.Text(), s.set.now().Round(0).Add(linkLife)
	s.links[sha256.Sum256([]byte(token))] = l
	s.idle.Reset(linger)
	return "http://" + s.server.Addr, token, nil
}

func (s *site) listenLocked() error {
	if s.set.opened() == nil {
		return errClosed
	}
	port := s.set.options.RedirectPort
	listener, err := net.Listen("tcp", fmt.Sprintf("127.0.0.1:%d", port))
	if err != nil && port != 0 {
		return fmt.Errorf("redirect_port %d cannot be opened; another toolsidecar may hold it for a link of its own: %w", port, err)
	} else if err != nil {
		return fmt.Errorf("open a port for the page: %w", err)
	}
	mux := http.NewServeMux()
	mux.HandleFunc("GET "+handoffPath+"{token}", s.showForm)
	mux.HandleFunc("POST "+handoffPath+"{token}", s.submitForm)
	mux.HandleFunc("GET "+callbackPath, s.callback)
	host := listener.Addr().String()
	server := &http.Server{
		Addr: host, Handler: guard(host, mux), ErrorLog: log.New(s.set.options.Log, "", 0),
		ReadTimeout: 10 * time.Second, IdleTimeout: time.Minute, MaxHeaderBytes: 64 << 10,
	}
	s.server, s.links, s.idle = server, map[[sha256.Size]byte]*link{}, time.AfterFunc(linger, s.sweep)
	s.serving.Go(func() { _ = server.Serve(listener) }) // it ends when the listener is closed
	return nil
}

// guard refuses what another site makes a browser send.
func guard(host string, next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		protect(w.Header())
		origin, from := r.Header.Get("Origin"), r.Header.Get("Sec-Fetch-Site")
		// Under no-referrer, a browser gives the page's own form the origin "null".
		own := origin == "" || origin == "http://"+host || origin == "null" && from == "same-origin"
		if r.Host != host || !own || r.Method == http.MethodPost && from != "" && from != "same-origin" {
			render(w, http.StatusForbidden, problem("This request was refused", "It came from another site. Open the link exactly as you were given it."))
			return
		}
		next.ServeHTTP(w, r)
	})
}

// find returns the open link of a sign-in or of a key, or nil.
func (s *site) find(token string, signIn bool) *link {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.findLocked(token, signIn)
}

func (s *site) findLocked(token string, signIn bool) *link {
	l := s.links[sha256.Sum256([]byte(token))]
	if l == nil || l.taken || signIn != (l.flow != nil) || passed(l.expiry, s.set.now()) {
		return nil
	}
	return l
}

// take is find, and keeps the link from others until it is released.
func (s *site) take(token string, signIn bool) *link {
	s.mu.Lock()
	defer s.mu.Unlock()
	l := s.findLocked(token, signIn)
	if l != nil {
		l.taken = true
	}
	return l
}

// release lets a link work again, unless it is used up.
func (s *site) release(l *link, usedUp bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if l.taken = false; usedUp {
		s.dropLocked(l)
	}
	if s.server != nil {
		s.idle.Reset(linger)
	}
}

func (s *site) dropLocked(l *link) {
	maps.DeleteFunc(s.links, func(_ [sha256.Size]byte, other *link) bool { return other == l })
}

// sweep forgets expired links, and gives up a fixed port that none needs, since
// other processes have the same config.
func (s *site) sweep() {
	s.mu.Lock()
	defer s.mu.Unlock()
	maps.DeleteFunc(s.links, func(_ [sha256.Size]byte, l *link) bool { return !l.taken && passed(l.expiry, s.set.now()) })
	switch server := s.server; {
	case server == nil:
	case len(s.links) > 0:
		s.idle.Reset(time.Minute)
	case s.set.options.RedirectPort != 0:
		s.server = nil
		s.serving.Go(func() { _ = stop(context.Background(), server) })
	}
}

func (s *site) close(ctx context.Context) error {
	s.mu.Lock()
	server := s.server
	if s.server = nil; server != nil {
		s.idle.Stop()
	}
	s.mu.Unlock()
	defer s.serving.Wait()
	if server == nil {
		return nil
	}
	return stop(ctx, server)
}

// stop lets pages be sent, but does not wait long for a browser's spare connections.
func stop(ctx context.Context, server *http.Server) error {
	ctx, cancel := context.WithTimeout(ctx, 500*time.Millisecond)
	defer cancel()
	if err := server.Shutdown(ctx); err == nil || ctx.Err() == nil {
		return err
	}
	return server.Close()
}
