//go:build unix

package mcptools

import (
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/toolsidecar/toolsidecar/dyntools"
	"github.com/toolsidecar/toolsidecar/dyntools/connections"
	"github.com/toolsidecar/toolsidecar/protocol"
)

const firstKey, secondKey = "marker-first", "marker-the-second"

// connected starts a runtime on the folder's state, with a connection for c.
func (f folder) connected(t *testing.T, c Config, key connections.Config) (*host, *connections.Connection) {
	key.Name, key.Store = "k", connections.File
	set := connections.NewSet()
	connection := must(set.Add(key))
	if c.Connection = connection; c.URL != "" {
		must(0, connection.BindResource(must(url.Parse(c.URL))))
	}
	options := dyntools.Options{State: f.path("state.db"), Secrets: new(dyntools.Secrets)}
	options.Toolsets = append(options.Toolsets, set.Toolset(connections.Options{State: options.State, Agent: "default", Secrets: options.Secrets}))
	return newHostWith(t, options, c), connection
}

func enter(t *testing.T, connection *connections.Connection, key string) {
	must(0, connection.Enter(t.Context(), func() (string, error) { return key, nil }))
}

func TestProgramGetsNewKeyOnNextCall(t *testing.T) {
	f := newFolder(t)
	h, key := f.connected(t, f.program(legacyRevision), connections.Config{Type: connections.APIKey, Env: "KEY"})
	contains(t, h.names(), sdkTools) // it lists them with no key
	contains(t, h.warned(), "served as it lists them with no credential")
	h.send("s_key", `{}`).fails(`"code":"connection_value_missing"`, "connections_create_handoff")
	for _, secret := range []string{firstKey, secondKey} {
		enter(t, key, secret)
		equal(t, strings.Contains(h.send("s_key", `{}`).gives(fmt.Sprintf("has %d characters", len(secret))), "marker"), false)
	}
}

func TestExitAtStartPointsToTheConnection(t *testing.T) {
	f := newFolder(t)
	f.write("fault", "down")
	h, _ := f.connected(t, f.program("raw"), connections.Config{Type: connections.APIKey, Env: "KEY", FromCommand: []string{"echo", firstKey}})
	h.send("s", `{}`).fails("the database is locked", "from the connection k", `connections_create_handoff with {"connection": "k"}`)
	contains(t, h.warned(), "`toolsidecar connect k`")
}

func TestKeyIsMaskedInStderrAndCache(t *testing.T) {
	f := newFolder(t)
	f.write("list", `{"tools":[{"name":"do","description":"Uses `+firstKey+`."}]}`)
	config := connections.Config{Type: connections.APIKey, Env: "KEY"}
	first, key := f.connected(t, f.program("raw"), config)
	enter(t, key, firstKey)
	first.send("s_do", `{}`).gives()
	first.stop()
	h, _ := f.connected(t, f.program("raw"), config)
	contains(t, h.names(), "s_do")
	f.write("fault", "down")
	h.send("s_do", `{"do":"crash"}`).fails()
	text := h.send("s_do", `{}`).fails("the database is locked")
	eventually(t, "the warning", func() bool { return strings.Contains(h.warned(), "the database is locked") })
	if all := text + h.warned() + f.read("cache/s.json") + fmt.Sprint(h.tools()); strings.Contains(all, "marker") {
		t.Fatal(all)
	}
}

// guarded takes only the bearer of what the file key holds.
func (f folder) guarded(next http.Handler) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") != "Bearer "+f.read("key") {
			w.Header().Set("WWW-Authenticate", `Bearer resource_metadata="http://`+r.Host+`/about"`)
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		next.ServeHTTP(w, r)
	}
}

func TestEndpointGetsNewKeyOnNextCall(t *testing.T) {
	t.Parallel()
	for _, revision := range []string{legacyRevision, modernRevision} {
		t.Run(revision, func(t *testing.T) {
			f := newFolder(t)
			f.write("key", firstKey)
			c, config := f.endpoint(t, f.guarded(f.handler(t, revision))), connections.Config{Type: connections.APIKey}
			h, key := f.connected(t, c, config)
			h.send("s", `{}`).fails(`"code":"connection_value_missing"`)
			enter(t, key, firstKey)
			h.send("s_mirror", `{}`).gives()
			equal(t, h.declare(), nil)

			f.write("key", secondKey)
			refused := h.send("s_mirror", `{}`)
			refused.fails(`"code":"connection_rejected"`, `"connection":"k"`)
			equal(t, refused.state(), protocol.CallFailed)
			enter(t, key, secondKey)
			h.send("s_mirror", `{}`).gives()
			equal(t, f.count("mirror"), 2)

			must(0, key.Forget(t.Context()))
			h.stop()
			h, key = f.connected(t, c, config)
			h.calls.Store(100)
			equal(t, h.declare(), nil)
			h.send("s_mirror", `{}`).fails(`"code":"connection_value_missing"`)
			enter(t, key, secondKey)
			h.send("s_mirror", `{}`).gives()
		})
	}
}

func TestCallWaitsForStartThatSignInHasBegun(t *testing.T) {
	f := newFolder(t)
	f.write("key", firstKey)
	next, open := f.handler(t, modernRevision), make(chan struct{})
	h, key := f.connected(t, f.endpoint(t, f.guarded(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		f.trace("signed in")
		<-open
		next.ServeHTTP(w, r)
	}))), connections.Config{Type: connections.APIKey})
	equal(t, h.names(), "connections_create_handoff connections_list oauth_start s")
	enter(t, key, firstKey)
	f.await(t, "signed in", 1)
	call := h.send("s_mirror", `{}`)
	close(open)
	call.gives()
}

// authority is the least of an authorization server, for the resource at /mcp.
func (f folder) authority(resource http.Handler) http.Handler {
	mux := http.NewServeMux()
	serve := func(path, text string) {
		mux.HandleFunc(path, func(w http.ResponseWriter, r *http.Request) {
			f.trace(path + " " + r.FormValue("resource"))
			w.Header().Set("Content-Type", "application/json")
			fmt.Fprint(w, strings.NewReplacer("HERE", "http://"+r.Host, "TOKEN", f.read("key")).Replace(text))
		})
	}
	serve("/about", `{"resource":"HERE/mcp","authorization_servers":["HERE"]}`)
	serve("/.well-known/oauth-authorization-server", `{"issuer":"HERE","authorization_endpoint":"HERE/authorize","token_endpoint":"HERE/token",`+
		`"registration_endpoint":"HERE/register","response_types_supported":["code"],"code_challenge_methods_supported":["S256"]}`)
	serve("/register", `{"client_id":"client"}`)
	serve("/token", `{"access_token":"TOKEN","refresh_token":"marker-refresh","token_type":"Bearer","expires_in":3600}`)
	mux.HandleFunc("/authorize", func(w http.ResponseWriter, r *http.Request) {
		http.Redirect(w, r, r.FormValue("redirect_uri")+"?code=marker-code&state="+url.QueryEscape(r.FormValue("state")), http.StatusFound)
	})
	mux.Handle("/mcp", f.guarded(resource))
	return mux
}

func TestOAuthIsDiscoveredFromServer(t *testing.T) {
	f := newFolder(t)
	f.write("key", firstKey)
	c := f.endpoint(t, f.authority(f.onCall(f.handler(t, legacyRevision), func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("WWW-Authenticate", `Bearer error="insufficient_scope", scope="admin"`)
		w.WriteHeader(http.StatusForbidden)
	})))
	c.URL += "/mcp"
	h, _ := f.connected(t, c, connections.Config{Type: connections.OAuth})
	h.send("s", `{}`).fails(`"code":"oauth_connection_missing"`, "oauth_start")

	link := textOf(objectOf([]byte(h.send("oauth_start", `{"connection":"k"}`).gives())).get("authorizationUrl"))
	browser := &http.Client{Transport: &http.Transport{DisableKeepAlives: true}}
	page, err := browser.Get(link)
	must(0, err)
	must(0, page.Body.Close())
	equal(t, f.count("/token "+c.URL), 1)

	opening := h.send("s", `{}`)
	h.answer(opening.question("new credential"), protocol.Submit, "")
	opening.gives("s_mirror")
	h.send("s_mirror", `{}`).gives()

	f.write("key", secondKey) // the token is revoked, and a refresh gives another
	h.send("s_mirror", `{}`).gives()
	equal(t, f.count("mirror"), 2)
	h.send("s_mirror", `{"fault":1}`).fails(`"code":"oauth_scope_insufficient"`, "admin")
}

func TestKeyThatIsAWordSpoilsNoTool(t *testing.T) {
	f := newFolder(t)
	f.write("list", `{"tools":[{"name":"postgres_query","description":"Logs in with \u0070ostgres.","inputSchema":{"type":"object",`+
		`"properties":{"postgres_db":{"type":"string","maxLength":12345},"user":{"default":"postgres"}},"required":["postgres_db"]}}]}`)
	options := dyntools.Options{Secrets: new(dyntools.Secrets)}
	for _, secret := range []string{"postgres", "1234", "string"} {
		options.Secrets.Add(secret)
	}
	h := newHostWith(t, options, f.program("raw"))
	equal(t, h.names(), "s_postgres_query")
	equal(t, h.tools()[0].Description, "Logs in with [masked].")
	contains(t, string(h.tools()[0].InputSchema), `"postgres_db":{"type":"string"`, `"default":"[masked]"`, `"required":["postgres_db"]`)
	h.send("s_postgres_query", `{"postgres_db":"shop"}`).gives()
	equal(t, f.count("called postgres_query"), 1)
}

// guestHall holds requests that have no key until leave is closed.
func (f folder) guestHall(t *testing.T, leave <-chan struct{}) Config {
	f.write("key", firstKey)
	next := f.guarded(f.handler(t, modernRevision))
	return f.endpoint(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") == "" {
			f.trace("guest")
			<-leave
		}
		next(w, r)
	}))
}

func TestSignInDuringTheFirstTryIsNotMissed(t *testing.T) {
	f, leave := newFolder(t), make(chan struct{})
	h, key := f.connected(t, f.guestHall(t, leave), connections.Config{Type: connections.APIKey})
	f.await(t, "guest", 1)
	enter(t, key, firstKey)
	list := h.Tools()
	close(leave)
	contains(t, fmt.Sprint(must(list.Wait(t.Context())).Tools), "s_mirror")
}

func TestServerThatHangsWithoutAKeyGetsAnOpener(t *testing.T) {
	f, leave := newFolder(t), make(chan struct{})
	defer close(leave)
	c := f.guestHall(t, leave)
	c.StartTimeout = time.Second
	h, _ := f.connected(t, c, connections.Config{Type: connections.APIKey})
	h.send("s", `{}`).fails(`"code":"connection_value_missing"`)
}
