package connections

import (
	"crypto/sha256"
	_ "embed"
	"encoding/base64"
	"html/template"
	"net/http"
	"strings"
)

var (
	//go:embed pages/page.html
	pageSource string
	//go:embed pages/page.css
	pageStyle string
)

// page is what pages/page.html shows.
type page struct {
	Kind        string // "form", "done" or "problem"
	Title, Text string
	// These are for a form.
	Origins                 []string
	Commands                bool
	Store, HelpURL, Mistake string
	// Code is set if the credential waits to be confirmed.
	Code  string
	Style template.CSS
}

func (c *Connection) formPage(mistake string) page {
	store := "Your system's keyring"
	if c.config.Store == File {
		store = "A file on this machine"
	}
	return page{
		Kind:     "form",
		Title:    "Connect " + c.Name(),
		Text:     c.config.Description,
		Mistake:  mistake,
		Origins:  c.origins,
		Commands: c.config.Env != "",
		Store:    store,
		HelpURL:  c.config.HelpURL,
	}
}

func (c *Connection) savedPage(entered *credential, confirmed bool) page {
	title := "Key saved for " + c.Name() // It does not say "Connected", since no service has seen the key yet.
	if c.config.Type == OAuth {
		title = "Connected to " + c.Name()
	}
	switch {
	case confirmed:
		return page{Kind: "done", Title: title, Text: "You can close this tab."}
	case c.Confirms():
		return page{
			Kind:  "done",
			Title: "One more step for " + c.Name(),
			Code:  entered.code(),
			Text: "Tell your agent to try again. You will be asked to confirm the new credential: " +
				"say yes if the question shows this code.",
		}
	}
	return page{Kind: "done", Title: title, Text: "You can close this tab, and tell your agent to try again."}
}

func problemPage(title, text string) page { return page{Kind: "problem", Title: title, Text: text} }

func expiredPage() page {
	return problemPage("This link no longer works", "A link works once, for 15 minutes. "+
		"If you did not use this one yourself, check the connection with toolsidecar connect. "+
		"Otherwise ask for a new link.")
}

// sentence returns an error's text with a capital letter and a full stop.
func sentence(err error) string {
	text := err.Error()
	return strings.ToUpper(text[:1]) + strings.TrimSuffix(text[1:], ".") + "."
}

// setSecurityHeaders keeps a page from running scripts, loading anything, being framed and
// being cached.
func setSecurityHeaders(header http.Header) {
	styleHash := sha256.Sum256([]byte(pageStyle))
	style := "'sha256-" + base64.StdEncoding.EncodeToString(styleHash[:]) + "'"
	header.Set("Content-Security-Policy",
		"default-src 'none'; style-src "+style+"; form-action 'self'; frame-ancestors 'none'; base-uri 'none'")
	header.Set("Cache-Control", "no-store")
	header.Set("Referrer-Policy", "no-referrer")
	header.Set("X-Content-Type-Options", "nosniff")
	header.Set("Cross-Origin-Opener-Policy", "same-origin")
}

// render writes a page. It parses the template each time, since pages are rare and parsing
// it at start-up would slow every run.
func render(w http.ResponseWriter, status int, p page) {
	p.Style = template.CSS(pageStyle)
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	w.WriteHeader(status)
	_ = template.Must(template.New("").Parse(pageSource)).Execute(w, p) // It fails only if the browser has gone.
}
