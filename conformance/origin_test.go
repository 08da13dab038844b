//go:build unix

package conformance

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"time"

	"github.com/toolsidecar/toolsidecar/conformance/internal/sidecar"
)

// origin is a web server that holds each download half-way, and with it an init job.
type origin struct {
	held chan struct{} // a token for each download
	open chan struct{}
}

func (o *origin) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Content-Type", "text/markdown")
	if r.Method != http.MethodGet {
		return
	}
	fmt.Fprint(w, "# Leave\n\n")
	_ = http.NewResponseController(w).Flush()
	o.held <- struct{}{}
	select {
	case <-o.open:
		fmt.Fprint(w, "A sabbatical lasts six weeks.\n")
	case <-r.Context().Done():
	}
}

func (s *script) serveOrigin([]string) {
	s.origin = &origin{held: make(chan struct{}, 64), open: make(chan struct{})}
	server := httptest.NewServer(s.origin)
	s.Defer(func() {
		server.CloseClientConnections()
		server.Close()
	})
	s.replace([]string{"config.toml", "ORIGIN", server.URL})
}

func (s *script) requested([]string) {
	select {
	case <-s.origin.held:
	case <-time.After(sidecar.Patience):
		s.Fatalf("no download began")
	}
}

func (s *script) respond([]string) { close(s.origin.open) }

func (s *script) scratch(args []string) {
	// A process that starts removes the folders of dead ones in the background.
	s.Check(within(10*time.Second, func() error {
		folders, err := filepath.Glob(s.Getenv("TOOLSIDECAR_STATE") + "-scratch/*")
		if s.Check(err); len(folders) != s.number(args[0]) {
			return fmt.Errorf("the scratch folders are %q, want %s", folders, args[0])
		}
		return nil
	}))
}
