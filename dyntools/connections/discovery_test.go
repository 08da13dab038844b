package connections

import (
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/oauthex"
)

const wellKnown = "/.well-known/oauth-protected-resource"

// protected returns the address of an MCP server with a challenge, and with its
// metadata at a path. ORIGIN stands for the server's own.
func protected(t *testing.T, a *issuer, challenge, path, resource string) string {
	return serve(t, func(w http.ResponseWriter, r *http.Request) {
		fill := strings.NewReplacer("ORIGIN", "http://"+r.Host).Replace
		switch r.URL.Path {
		case "/mcp":
			w.Header().Set("WWW-Authenticate", fill(challenge))
			w.WriteHeader(http.StatusUnauthorized)
		case path:
			reply(w, http.StatusOK, oauthex.ProtectedResourceMetadata{Resource: fill(resource), AuthorizationServers: []string{a.url}, ScopesSupported: []string{"read", "write"}})
		default:
			http.NotFound(w, r)
		}
	}) + "/mcp"
}

func TestDiscovery(t *testing.T) {
	for _, c := range []struct{ challenge, path, resource, scope string }{
		{`Bearer resource_metadata="ORIGIN/meta", scope="read"`, "/meta", "ORIGIN/mcp", "read"},
		{`Bearer resource_metadata="ORIGIN/meta", scope=""`, "/meta", "ORIGIN/mcp", "read write"},
		{"Bearer", wellKnown + "/mcp", "ORIGIN/mcp", "read write"},
		{"", wellKnown, "ORIGIN/", "read write"},
	} {
		a := newIssuer(t)
		server := protected(t, a, c.challenge, c.path, c.resource)
		resource := strings.Replace(c.resource, "ORIGIN", strings.TrimSuffix(server, "/mcp"), 1)
		r := newRig(t, Config{Type: OAuth}, server)
		r.start()
		asked := r.signIn()
		r.equal([]string{asked.Get("client_id"), asked.Get("scope"), asked.Get("resource")}, []string{"registered", c.scope, resource})
		a.with(func() {
			r.equal(a.last.FormValue("resource"), resource)
			r.equal(len(a.registered), 1)
			client := a.registered[0]
			r.equal([]any{client.RedirectURIs, client.Scope, client.TokenEndpointAuthMethod}, []any{asked["redirect_uri"], c.scope, "none"})
		})
		later := r.another(r.config, server)
		later.pass(time.Hour)
		r.equal(later.current(), "access-2")
		a.with(func() {
			r.equal([]string{a.last.FormValue("client_id"), a.last.FormValue("resource")}, []string{"registered", resource})
		})
	}
}

func TestServerThatIsItsOwnIssuer(t *testing.T) {
	a := newIssuer(t)
	a.meta.TokenEndpointAuthMethodsSupported = []string{"client_secret_post"}
	r := newRig(t, Config{Type: OAuth}, a.url+"/mcp")
	r.signIn()
	a.with(func() { r.equal(a.last.FormValue("client_secret"), marker) })
	r.equal(r.another(r.config, a.url+"/mcp").state(), "ready")
	r.equal(r.set.options.Secrets.Mask(marker), "[masked]")
}

func TestRegistrationAsksForNoGrantThatIsNotOffered(t *testing.T) {
	a := newIssuer(t)
	a.meta.GrantTypesSupported = []string{"authorization_code"}
	r := newRig(t, Config{Type: OAuth, Issuer: a.url})
	r.signIn()
	a.with(func() { r.equal(a.registered[0].GrantTypes, a.meta.GrantTypesSupported) })
}

func TestIssuerThatListsNoMethodsMayTakeOnlyBasic(t *testing.T) {
	a := newIssuer(t)
	a.refuses = func(asked oauthex.ClientRegistrationMetadata) bool {
		return asked.TokenEndpointAuthMethod != "client_secret_basic"
	}
	r := newRig(t, Config{Type: OAuth, Issuer: a.url})
	r.signIn()
	a.with(func() {
		_, password, _ := a.last.BasicAuth()
		r.equal(password, marker)
	})
}

func TestIssuerThatTakesOnlyAClientDocumentSaysSo(t *testing.T) {
	a := newIssuer(t)
	a.meta.RegistrationEndpoint, a.meta.ClientIDMetadataDocumentSupported = "", true
	newRig(t, Config{Type: OAuth, Issuer: a.url}).cannotStart("the address of a client metadata document")
}

func TestOfflineAccessIsAskedWhereItIsOffered(t *testing.T) {
	a := newIssuer(t)
	a.meta.ScopesSupported = []string{"openid", offlineAccess}
	r := newRig(t, Config{Type: OAuth}, protected(t, a, "", wellKnown, "ORIGIN"))
	asked := r.signIn()
	r.equal([]string{asked.Get("scope"), asked.Get("prompt")}, []string{"read write offline_access", "consent"})
	a.with(func() { r.equal(a.registered[0].Scope, "") })
}

func TestServerCannotAskForAnothersTokens(t *testing.T) {
	server := protected(t, newIssuer(t), `Bearer resource_metadata="ORIGIN/meta"`, "/meta", "https://bank.example/mcp")
	newRig(t, Config{Type: OAuth}, server).cannotStart("bank.example")
}

func TestUnfitIssuer(t *testing.T) {
	for cause, edit := range map[string]func(*oauthex.AuthServerMeta){
		"does not match issuer":  func(m *oauthex.AuthServerMeta) { m.Issuer = "https://other.example" },
		"PKCE with S256":         func(m *oauthex.AuthServerMeta) { m.CodeChallengeMethodsSupported = []string{"plain"} },
		"lacks an endpoint":      func(m *oauthex.AuthServerMeta) { m.TokenEndpoint = "" },
		"HTTPS":                  func(m *oauthex.AuthServerMeta) { m.TokenEndpoint = "http://other.example/token" },
		"offers no registration": func(m *oauthex.AuthServerMeta) { m.RegistrationEndpoint = "" },
	} {
		a := newIssuer(t)
		edit(&a.meta)
		r := newRig(t, Config{Type: OAuth, Issuer: a.url})
		r.cannotStart(cause)
		r.equal(len(r.set.pages.links), 0)
	}
}

func TestRemoteServerCannotNameThisMachine(t *testing.T) {
	r := newRig(t, Config{Type: OAuth}, "https://shop.example/mcp")
	for address, safe := range map[string]bool{
		"https://login.example": true, "http://login.example": false, "file:///login": false,
		"https://localhost": false, "https://LOCALHOST.": false, "https://app.localhost": false, "https://127.0.0.2": false, "https://[::ffff:127.0.0.1]": false,
	} {
		r.equal(fmt.Sprint(address, r.checkDiscovered(address) == nil), fmt.Sprint(address, safe))
	}
	r.has(r.BindResource(must(url.Parse("https://shop.example/other"))), "a connection of its own")
}
