package inbox

import (
	"embed"
	"errors"
	"html/template"
	"net/http"
	"strings"

	"github.com/toolsidecar/toolsidecar/dyntools"
	"github.com/toolsidecar/toolsidecar/protocol"
	"github.com/toolsidecar/toolsidecar/rpc/internal/httpdoor"
)

//go:embed static templates/*.html
var files embed.FS

// maxBody bounds a submitted form. An answer has at most 1 MiB, and encoding may triple that.
const maxBody = 4 << 20

// handler has what all requests share.
type handler struct {
	rt        *dyntools.Runtime
	sessions  *sessions
	templates *template.Template
}

// request is one of a person who is signed in. Its form has been parsed.
type request struct {
	*http.Request
	token string
	name  string
}

// by returns the person's name for the journal.
func (r request) by() string { return r.name + " (web)" }

// action responds to a request, unless it returns an error.
type action func(http.ResponseWriter, request) error

func newHandler(rt *dyntools.Runtime, sessions *sessions) http.Handler {
	h := &handler{rt: rt, sessions: sessions, templates: parseTemplates()}
	mux := http.NewServeMux()
	for path, v := range map[string]view{
		"/{$}":            h.questions,
		"/questions":      h.questions,
		"/questions/{id}": h.question,
		"/jobs":           h.jobs,
		"/jobs/{id}":      h.job,
		"/journal":        h.journal,
		"/journal/{id}":   h.story,
		"/approvals":      h.approvals,
	} {
		mux.HandleFunc("GET "+path, serveShell)
		mux.Handle("GET /api"+path, h.signedIn(h.show(v)))
	}
	for pattern, a := range map[string]action{
		"POST /api/questions/{id}/answer": h.answer,
		"POST /api/questions/{id}/editor": h.editor,
		"GET /api/jobs/{id}/output":       h.output,
		"POST /api/jobs/{id}/stop":        h.stopJob,
		"POST /api/journal/{id}/cancel":   h.cancel,
		"POST /api/approvals/{id}/revoke": h.revoke,
		"POST /api/name":                  h.rename,
		"POST /api/sign-out":              h.signOut,
	} {
		mux.Handle(pattern, h.signedIn(a))
	}
	mux.HandleFunc("POST /api/sign-in", h.signIn)
	mux.Handle("GET /static/{file}", http.FileServerFS(files))
	return mux
}

func serveShell(w http.ResponseWriter, r *http.Request) {
	http.ServeFileFS(w, r, files, "static/shell.html")
}

// signedIn lets only a session's token through. Nothing else of the request is read before that.
func (h *handler) signedIn(act action) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		token := strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer ")
		name, ok := h.sessions.use(token)
		if !ok {
			unauthorized(w, "sign in with a link that `toolsidecar web` prints")
			return
		}
		err := parseForm(w, r, maxBody)
		if err == nil {
			err = act(w, request{Request: r, token: token, name: name})
		}
		if err != nil {
			refuse(w, err)
		}
	})
}

// parseForm refuses a body of another type, which would otherwise be taken for an empty form.
func parseForm(w http.ResponseWriter, r *http.Request, limit int64) error {
	const formType = "application/x-www-form-urlencoded"
	if r.ContentLength != 0 && !strings.HasPrefix(r.Header.Get("Content-Type"), formType) {
		return protocol.Errorf(protocol.InvalidInput, "the body must be %s", formType)
	}
	r.Body = http.MaxBytesReader(w, r.Body, limit)
	err := r.ParseForm()
	if _, isLarge := errors.AsType[*http.MaxBytesError](err); isLarge {
		return protocol.Errorf(protocol.TooLarge, "the form has more than %d bytes", limit)
	} else if err != nil {
		return protocol.Errorf(protocol.InvalidInput, "the form is malformed: %v", err)
	}
	return nil
}

func unauthorized(w http.ResponseWriter, detail string) {
	w.Header().Set("WWW-Authenticate", "Bearer")
	httpdoor.Refuse(w, http.StatusUnauthorized, detail)
}

func refuse(w http.ResponseWriter, err error) {
	status := http.StatusInternalServerError
	switch protocol.AsError(err).Data.Kind {
	case protocol.InvalidInput:
		status = http.StatusBadRequest
	case protocol.NotFound:
		status = http.StatusNotFound
	case protocol.Conflict:
		status = http.StatusConflict
	case protocol.TooLarge:
		status = http.StatusRequestEntityTooLarge
	}
	httpdoor.Refuse(w, status, protocol.Printable(sentence(err.Error())))
}

// done tells the person what their action did.
func done(w http.ResponseWriter, message string) error {
	type reply struct {
		Message string `json:"message"`
	}
	httpdoor.Send(w, http.StatusOK, "application/json", reply{protocol.Printable(message)})
	return nil
}

func (h *handler) signIn(w http.ResponseWriter, r *http.Request) {
	if err := parseForm(w, r, 1<<10); err != nil {
		refuse(w, err)
		return
	}
	token, ok := h.sessions.signIn(r.PostForm.Get("code"))
	if !ok {
		unauthorized(w, "This link has been used already, has expired, or is not valid.")
		return
	}
	type reply struct {
		Token string `json:"token"`
	}
	httpdoor.Send(w, http.StatusOK, "application/json", reply{token})
}

func (h *handler) rename(w http.ResponseWriter, r request) error {
	if err := h.sessions.rename(r.token, r.PostForm.Get("name")); err != nil {
		return err
	}
	return done(w, "The journal will have this name.")
}

func (h *handler) signOut(w http.ResponseWriter, r request) error {
	h.sessions.signOut(r.token)
	return done(w, "You are signed out.")
}
