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
	linkLifetime = 15 * time.Minute
	// maxLinks is how many links may be open. A further one ends the oldest.
	maxLinks = 100
	// portReleaseDelay is how long a fixed port is held once no link needs it.
	portReleaseDelay = 2 * time.Second
)

// link lets one credential be entered for one connection.
type link struct {
	connection *Connection
	flow       *flow // nil for a key
	expiry     time.Time
	taken      bool // a request is using it
}

// pageServer serves the pages on loopback. It starts to listen when the first link is made.
type pageServer struct {
	set     *services
	serving sync.WaitGroup

	mu     sync.Mutex
	server *http.Server
	// links are keyed by the hashes of their tokens, so that the time which a lookup takes
	// tells nothing about a token.
	links map[[sha256.Size]byte]*link
	idle  *time.Timer // runs dropExpired
}

// issue opens a link, and returns the server's address and the link's token.
func (s *pageServer) issue(l *link) (base, token string, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.server == nil {
		if err := s.listenLocked(); err != nil {
			return "", "", err
		}
	}
	if len(s.links) >= maxLinks {
		byExpiry := func(a, b *link) int { return a.expiry.Compare(b.expiry) }
		s.dropLocked(slices.MinFunc(slices.Collect(maps.Values(s.links)), byExpiry))
	}
	// Round(0) selects the wall clock. The monotonic one stands still while a laptop sleeps.
	l.expiry = s.set.now().Round(0).Add(linkLifetime)
	token = rand.Text()
	s.links[sha256.Sum256([]byte(token))] = l
	s.idle.Reset(portReleaseDelay)
	return "http://" + s.server.Addr, token, nil
}

func (s *pageServer) listenLocked() error {
	if s.set.opened() == nil {
		return errClosed
	}
	port := s.set.options.RedirectPort
	listener, err := net.Listen("tcp", fmt.Sprintf("127.0.0.1:%d", port))
	if err != nil && port != 0 {
		return fmt.Errorf("redirect_port %d cannot be opened; "+
			"another toolsidecar may hold it for a link of its own: %w", port, err)
	}
	if err != nil {
		return fmt.Errorf("open a port for the page: %w", err)
	}
	mux := http.NewServeMux()
	mux.HandleFunc("GET "+handoffPath+"{token}", s.showForm)
	mux.HandleFunc("POST "+handoffPath+"{token}", s.submitForm)
	mux.HandleFunc("GET "+callbackPath, s.callback)
	host := listener.Addr().String()
	server := &http.Server{
		Addr:           host,
		Handler:        refuseCrossSite(host, mux),
		ErrorLog:       log.New(s.set.options.Log, "", 0),
		ReadTimeout:    10 * time.Second,
		IdleTimeout:    time.Minute,
		MaxHeaderBytes: 64 << 10,
	}
	s.server = server
	s.links = map[[sha256.Size]byte]*link{}
	s.idle = time.AfterFunc(portReleaseDelay, s.dropExpired)
	s.serving.Go(func() { _ = server.Serve(listener) }) // It returns when the listener is closed.
	return nil
}

// refuseCrossSite refuses the requests that another site can make a browser send.
func refuseCrossSite(host string, next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		setSecurityHeaders(w.Header())
		origin := r.Header.Get("Origin")
		site := r.Header.Get("Sec-Fetch-Site")
		// Under no-referrer, a browser gives the page's own form the origin "null".
		ownOrigin := origin == "" || origin == "http://"+host || origin == "null" && site == "same-origin"
		crossSitePost := r.Method == http.MethodPost && site != "" && site != "same-origin"
		if r.Host != host || !ownOrigin || crossSitePost {
			const why = "It came from another site. Open the link exactly as you were given it."
			render(w, http.StatusForbidden, problemPage("This request was refused", why))
			return
		}
		next.ServeHTTP(w, r)
	})
}

// find returns the open link of a sign-in or of a key, or nil.
func (s *pageServer) find(token string, signIn bool) *link {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.findLocked(token, signIn)
}

func (s *pageServer) findLocked(token string, signIn bool) *link {
	l := s.links[sha256.Sum256([]byte(token))]
	if l == nil || l.taken || signIn != (l.flow != nil) || passed(l.expiry, s.set.now()) {
		return nil
	}
	return l
}

// take is find, and keeps the link from others until it is released.
func (s *pageServer) take(token string, signIn bool) *link {
	s.mu.Lock()
	defer s.mu.Unlock()
	l := s.findLocked(token, signIn)
	if l != nil {
		l.taken = true
	}
	return l
}

// release lets a link work again, unless it is used up.
func (s *pageServer) release(l *link, usedUp bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	l.taken = false
	if usedUp {
		s.dropLocked(l)
	}
	if s.server != nil {
		s.idle.Reset(portReleaseDelay)
	}
}

func (s *pageServer) dropLocked(l *link) {
	maps.DeleteFunc(s.links, func(_ [sha256.Size]byte, other *link) bool { return other == l })
}

// dropOrphans ends the links of connections that have been changed or removed.
func (s *pageServer) dropOrphans() {
	s.mu.Lock()
	defer s.mu.Unlock()
	maps.DeleteFunc(s.links, func(_ [sha256.Size]byte, l *link) bool { return l.connection.newestSet() == nil })
}

// dropExpired forgets expired links. If none is left it gives up a fixed port, since other
// processes with the same config need that port too.
func (s *pageServer) dropExpired() {
	s.mu.Lock()
	defer s.mu.Unlock()
	maps.DeleteFunc(s.links, func(_ [sha256.Size]byte, l *link) bool {
		return !l.taken && passed(l.expiry, s.set.now())
	})
	server := s.server
	switch {
	case server == nil:
	case len(s.links) > 0:
		s.idle.Reset(time.Minute)
	case s.set.options.RedirectPort != 0:
		s.server = nil
		s.serving.Go(func() { _ = shutDown(context.Background(), server) })
	}
}

func (s *pageServer) close(ctx context.Context) error {
	s.mu.Lock()
	server := s.server
	s.server = nil
	if server != nil {
		s.idle.Stop()
	}
	s.mu.Unlock()
	defer s.serving.Wait()
	if server == nil {
		return nil
	}
	return shutDown(ctx, server)
}

// shutDown lets the pages that are being sent finish. It waits only a moment, since a
// browser keeps spare connections open.
func shutDown(ctx context.Context, server *http.Server) error {
	ctx, cancel := context.WithTimeout(ctx, 500*time.Millisecond)
	defer cancel()
	if err := server.Shutdown(ctx); err == nil || ctx.Err() == nil {
		return err
	}
	return server.Close()
}
