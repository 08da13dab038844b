package connections

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/rs/zerolog"

	"github.com/toolsidecar/toolsidecar/dyntools"
	"github.com/toolsidecar/toolsidecar/dyntools/procgroup"
	"github.com/toolsidecar/toolsidecar/protocol"
)

// Options tie a [Set] to its runtime. State, Agent, Secrets and Log are the runtime's.
// Secrets must not be nil.
type Options struct {
	// State is the state file's path. Credentials are kept in a folder beside it.
	// If it is empty, none can be entered.
	State, Agent string
	Secrets      *dyntools.Secrets
	Log          zerolog.Logger
	// RedirectPort fixes the port of the pages. The default is any free one.
	RedirectPort int
}

// Set holds connections, and the pages that they share. It is filled by one
// goroutine, and is then safe for concurrent use. Several runtimes may share it.
type Set struct {
	// CheckCommand may be nil. It is asked just before a connection's FromCommand runs, and its error
	// fails what needed the key. It must be set before the set is opened.
	CheckCommand func(connection string) error

	connections []*Connection
	*services
}

// services are what a set has in common with those that succeed it.
type services struct {
	options Options
	stores  map[string]store
	client  *http.Client // for authorization servers
	pages   *pageServer
	now     func() time.Time

	lifecycle  sync.Mutex // held throughout acquire and release, and guards hasOptions and users
	hasOptions bool
	users      int

	mu      sync.Mutex
	current *resources // nil while there is no user
	sets    []*Set     // those that are open, oldest first
}

// resources are what a set holds from its first user's open to its last user's close.
type resources struct {
	keeper *procgroup.Keeper
	work   sync.WaitGroup // the goroutines of runToEnd
}

var (
	errClosed       = errors.New("the connections are closed")
	errStillWorking = errors.New("a token's refresh or the keyring has not answered; a new sign-in may be needed")
)

// NewSet returns a set with no connections.
func NewSet() *Set {
	s := &services{
		stores: map[string]store{File: fileStore{}, Keyring: newKeyringStore(systemKeyring{})},
		now:    time.Now,
		client: &http.Client{
			// Requests are rare, and one that is sent on a stale connection could lose a token.
			Transport:     &http.Transport{Proxy: http.ProxyFromEnvironment, DisableKeepAlives: true},
			Timeout:       requestTimeout,
			CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
		},
	}
	s.pages = &pageServer{set: s}
	return &Set{services: s}
}

// Add adds a connection, without any I/O. Its error is a [*dyntools.ConfigError].
func (s *Set) Add(config Config) (*Connection, error) {
	if err := config.check(); err != nil {
		return nil, err
	}
	if slices.Contains(s.Names(), config.Name) {
		return nil, &dyntools.ConfigError{Err: fmt.Errorf("two connections are named %q", config.Name)}
	}
	c := &Connection{config: config, set: s, memory: &memory{commandLock: make(chan struct{}, 1)}}
	s.connections = append(s.connections, c)
	slices.SortFunc(s.connections, func(a, b *Connection) int { return strings.Compare(a.Name(), b.Name()) })
	return c, nil
}

// Find returns the connection of that name, or an error that lists the names.
func (s *Set) Find(name string) (*Connection, error) {
	for _, c := range s.connections {
		if c.Name() == name {
			return c, nil
		}
	}
	names := strings.Join(s.Names(), ", ")
	return nil, fmt.Errorf("there is no connection %.80q; the connections are: %s", name, names)
}

// Names returns the connections' names, sorted.
func (s *Set) Names() []string {
	var names []string
	for _, c := range s.connections {
		names = append(names, c.Name())
	}
	return names
}

// Toolset returns the toolset "connections", which holds the tools of [ToolNames].
// The connections work from its Open to its Close, which a program with no runtime
// calls itself. If several runtimes share the set, the first one's options stay.
func (s *Set) Toolset(options Options) dyntools.Toolset {
	return dyntools.Toolset{
		Name:   "connections",
		Shared: true,
		About: dyntools.InEnglish(protocol.Toolset{
			Category:    "authentication",
			Icon:        "key",
			DisplayName: "Connections",
			Description: "Supply API keys and sign in, outside the chat.",
		}),
		Open: func(context.Context) ([]*dyntools.Tool, error) {
			if options.Secrets == nil {
				return nil, errors.New("the connections need the runtime's Secrets, or no credential would be masked")
			}
			s.open(options)
			return s.tools(), nil
		},
		Close: s.close,
	}
}

// open counts a user, and has the secrets in variables and files masked. It runs no
// command, asks no keyring, and writes nothing.
func (s *Set) open(options Options) {
	s.acquire(options)
	s.enlist(s)
	for _, c := range s.connections {
		s.options.Secrets.Add(os.Getenv(c.config.FromEnv))
		s.options.Secrets.Add(os.Getenv(c.config.ClientSecretEnv))
		if c.config.Store == File {
			_, _ = c.load() // A fault is reported at the connection's first use.
		}
	}
}

func (s *services) acquire(options Options) {
	s.lifecycle.Lock()
	defer s.lifecycle.Unlock()
	if !s.hasOptions {
		s.options = options
		s.hasOptions = true
	}
	s.users++
	if s.users == 1 {
		s.swap(&resources{keeper: procgroup.New()})
	}
}

func (s *services) swap(next *resources) (previous *resources) {
	s.mu.Lock()
	defer s.mu.Unlock()
	previous = s.current
	s.current = next
	return previous
}

// opened returns the set's resources, or nil if it is closed.
func (s *services) opened() *resources {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.current
}

// close undoes one open. It ends the links of the connections that no open set has.
func (s *Set) close(ctx context.Context) error {
	if !s.delist(s) {
		return nil
	}
	s.pages.dropOrphans()
	return s.release(ctx)
}

// release undoes one acquire. The last closes the pages, and waits for a refresh that
// is under way to be stored.
func (s *services) release(ctx context.Context) error {
	s.lifecycle.Lock()
	defer s.lifecycle.Unlock()
	s.users--
	if s.users > 0 {
		return nil
	}
	last := s.swap(nil)
	err := errors.Join(s.pages.close(ctx), last.keeper.Close())
	idle := make(chan struct{})
	go func() {
		last.work.Wait()
		close(idle)
	}()
	select {
	case <-idle:
		return err
	case <-ctx.Done():
		return errors.Join(err, errStillWorking)
	}
}

// folder holds the locks, and what the stores keep on disk. Its name does not begin with
// that of the state file, so a copy of state.db* leaves the secrets behind.
func (s *Set) folder() string {
	return strings.TrimSuffix(s.options.State, filepath.Ext(s.options.State)) + ".secrets"
}

// runToEnd runs work in a goroutine, and waits for it. If ctx ends first it returns at once,
// but work goes on to its end, and closing the set waits for that.
func runToEnd[T any](ctx context.Context, s *Set, work func() (T, error)) (none T, err error) {
	var value T
	done := make(chan error, 1)
	s.mu.Lock()
	if s.current == nil {
		done <- errClosed
	} else {
		s.current.work.Go(func() {
			var err error
			value, err = work()
			done <- err
		})
	}
	s.mu.Unlock()
	select {
	case err := <-done:
		return value, err
	case <-ctx.Done():
		return none, context.Cause(ctx)
	}
}
