package inbox

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/toolsidecar/toolsidecar/protocol"
	"github.com/toolsidecar/toolsidecar/rpc/internal/httpdoor"
)

// view reads what one address shows. It sets the page's Title and Data, and returns its template's name.
type view func(request, *page) (template string, err error)

// page is what a view's template is given.
type page struct {
	// Section is the tab that the view belongs to.
	Section string
	Title   string
	Person  string
	// Questions and Jobs count what all agents have open.
	Questions, Jobs int
	Agents          []protocol.AgentActivity
	// Path and Query are the view's address.
	Path  string
	Query url.Values
	// Next is the cursor of the following page, if there is one.
	Next *string
	Data any

	// follows is set by a view that changes while the state does not, as a job's output does.
	follows bool
}

// filters returns the parameters of the view's address that narrow a list.
func filters(form url.Values) url.Values {
	query := url.Values{}
	for _, name := range []string{"agent", "tool", "state", "thread", "cursor"} {
		if value := strings.TrimSpace(form.Get(name)); value != "" {
			query.Set(name, value)
		}
	}
	return query
}

// listParams returns the part of a list that the address asks for.
func (p *page) listParams(limit int) protocol.ListParams {
	return protocol.ListParams{
		Agent:    p.Query.Get("agent"),
		ThreadID: p.Query.Get("thread"),
		Cursor:   p.Query.Get("cursor"),
		Limit:    limit,
	}
}

// At returns the address of this list at a cursor, or at its start.
func (p *page) At(cursor string) string {
	query := filters(p.Query)
	query.Set("cursor", cursor)
	return (&url.URL{Path: p.Path, RawQuery: filters(query).Encode()}).String()
}

// IsNarrowed reports whether the list leaves anything out.
func (p *page) IsNarrowed() bool { return len(p.Query) > 0 }

// staleAfter is how often a view is read again although nothing was written. A death writes nothing.
const staleAfter = 3 * time.Second

// show answers a poll. The script sends back two headers of the last reply. With the same Stamp the
// state is not read, and with the same Digest nothing is sent.
func (h *handler) show(v view) action {
	return func(w http.ResponseWriter, r request) error {
		revision, err := h.rt.Revision()
		if err != nil {
			return err
		}
		stamp := fmt.Sprintf("%d-%d-%x", revision, time.Now().Truncate(staleAfter).Unix(), r.name)
		if r.Header.Get("View-Stamp") == stamp {
			w.Header().Set("View-Stamp", stamp)
			w.WriteHeader(http.StatusNoContent)
			return nil
		}
		p, html, err := h.renderView(v, r)
		if err != nil {
			return err
		}
		if !p.follows {
			w.Header().Set("View-Stamp", stamp)
		}
		digest := fmt.Sprintf("%x", sha256.Sum256([]byte(html)))
		if r.Header.Get("View-Digest") == digest {
			w.WriteHeader(http.StatusNoContent)
			return nil
		}
		w.Header().Set("View-Digest", digest)
		sendHTML(w, http.StatusOK, html)
		return nil
	}
}

func (h *handler) renderView(v view, r request) (*page, string, error) {
	p := &page{Person: r.name, Path: strings.TrimPrefix(r.URL.Path, "/api"), Query: filters(r.Form)}
	p.Section, _, _ = strings.Cut(p.Path[1:], "/")
	if p.Section == "" {
		p.Section = "questions"
	}
	var err error
	if p.Agents, err = h.rt.Agents().Wait(r.Context()); err != nil {
		return nil, "", err
	}
	for _, agent := range p.Agents {
		p.Questions += agent.Questions
		p.Jobs += agent.Jobs
	}
	name, err := v(r, p)
	if errors.Is(err, protocol.NotFound) || errors.Is(err, protocol.InvalidInput) {
		name = "missing"
		p.Title = "Not found"
		p.Data = sentence(err.Error())
	} else if err != nil {
		return nil, "", err
	}
	html, err := h.render(name, p)
	return p, html, err
}

// render makes every control character visible, whichever value it came in.
func (h *handler) render(template string, data any) (string, error) {
	var html strings.Builder
	err := h.templates.ExecuteTemplate(&html, template, data)
	return protocol.Printable(html.String()), err
}

// sendPart responds with a part of a view.
func (h *handler) sendPart(w http.ResponseWriter, status int, template string, data any) error {
	html, err := h.render(template, data)
	if err == nil {
		sendHTML(w, status, html)
	}
	return err
}

func sendHTML(w http.ResponseWriter, status int, html string) {
	httpdoor.Begin(w, status, "text/html; charset=utf-8")
	_, _ = io.WriteString(w, html) // It fails only if the client has gone.
}
