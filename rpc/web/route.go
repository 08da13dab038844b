package web

import (
	"bytes"
	"io"
	"net/http"
	"net/url"
	"strconv"

	"github.com/toolsidecar/toolsidecar/dyntools"
	"github.com/toolsidecar/toolsidecar/protocol"
)

type api struct{ rt *dyntools.Runtime }

func routes(rt *dyntools.Runtime) http.Handler {
	a, mux := api{rt}, http.NewServeMux()
	mux.HandleFunc("GET /tools", a.list)
	mux.HandleFunc("POST /tools/{name}/init", a.start)
	mux.HandleFunc("GET /tools/{name}/init", showJob(rt.ReadInit))
	mux.HandleFunc("DELETE /tools/{name}/init", showJob(rt.CancelInit))
	// The mux's own refusals are plain text.
	mux.HandleFunc("/tools", allowOnly("GET, HEAD"))
	mux.HandleFunc("/tools/{name}/init", allowOnly("GET, HEAD, POST, DELETE"))
	mux.HandleFunc("/", func(w http.ResponseWriter, _ *http.Request) {
		refuse(w, http.StatusNotFound, "the paths are /tools and /tools/{name}/init")
	})
	return mux
}

func allowOnly(methods string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Allow", methods)
		refuse(w, http.StatusMethodNotAllowed, "the methods of this path are "+methods)
	}
}

func (a api) list(w http.ResponseWriter, r *http.Request) {
	tools, err := a.rt.Tools().Wait(r.Context())
	if err != nil {
		fail(w, err)
		return
	}
	send(w, http.StatusOK, "application/json", newToolList(tools))
}

func (a api) start(w http.ResponseWriter, r *http.Request) {
	force, err := forced(r.URL.RawQuery)
	if body, _ := io.ReadAll(io.LimitReader(r.Body, 4<<10)); bytes.Contains(body, []byte("force")) {
		err = protocol.Errorf(protocol.InvalidInput, "force goes in the query, as ?force=true, and not in the body")
	}
	var started protocol.InitJob
	if err == nil {
		started, err = a.rt.StartInit(protocol.InitParams{Tool: r.PathValue("name"), Force: force}).Wait(r.Context())
	}
	if err != nil {
		fail(w, err)
		return
	}
	body := newJob(started)
	w.Header().Set("Location", body.Href)
	send(w, http.StatusCreated, "application/json", body)
}

func forced(rawQuery string) (bool, error) {
	query, err := url.ParseQuery(rawQuery)
	if err != nil {
		return false, protocol.Errorf(protocol.InvalidInput, "the query is malformed: %v", err)
	} else if !query.Has("force") {
		return false, nil
	}
	force, err := strconv.ParseBool(query.Get("force"))
	if err != nil || len(query["force"]) > 1 {
		return false, protocol.Errorf(protocol.InvalidInput, "force must be given once, as true or false")
	}
	return force, nil
}

func showJob(method func(protocol.InitParams) *dyntools.Pending[protocol.InitJob]) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		latest, err := method(protocol.InitParams{Tool: r.PathValue("name")}).Wait(r.Context())
		if err != nil {
			fail(w, err)
			return
		}
		send(w, http.StatusOK, "application/json", newJob(latest))
	}
}
