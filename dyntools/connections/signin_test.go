package connections

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/oauthex"
	"golang.org/x/oauth2"

	"github.com/toolsidecar/toolsidecar/protocol"
)

// issuer is an authorization server that can be made to misbehave. It rotates
// refresh tokens, and its codes are the PKCE challenges that they were asked with.
// conformance/connections has a real one.
type issuer struct {
	url       string
	refreshes atomic.Int32

	mu         sync.Mutex
	meta       oauthex.AuthServerMeta
	issued     int
	last       *http.Request // to the token endpoint
	registered []oauthex.ClientRegistrationMetadata
	// refuses, if set, says which registrations are turned down.
	refuses func(oauthex.ClientRegistrationMetadata) bool
	// interfere, if set, may answer a refresh.
	interfere func(http.ResponseWriter) (answered bool)
}

func newIssuer(t *testing.T) *issuer {
	a := new(issuer)
	a.url = serve(t, a.handle)
	a.meta = oauthex.AuthServerMeta{
		Issuer: a.url, AuthorizationEndpoint: a.url + "/authorize", TokenEndpoint: a.url + "/token",
		RegistrationEndpoint: a.url + "/register", CodeChallengeMethodsSupported: []string{"S256"},
	}
	return a
}

func (a *issuer) with(use func()) {
	a.mu.Lock()
	defer a.mu.Unlock()
	use()
}

func (a *issuer) handle(w http.ResponseWriter, r *http.Request) {
	a.mu.Lock()
	defer a.mu.Unlock()
	switch r.URL.Path {
	case "/.well-known/oauth-authorization-server":
		reply(w, http.StatusOK, a.meta)
	case "/register":
		var asked oauthex.ClientRegistrationMetadata
		_ = json.NewDecoder(r.Body).Decode(&asked)
		a.registered = append(a.registered, asked)
		if a.refuses != nil && a.refuses(asked) {
			reply(w, http.StatusBadRequest, oauthex.ClientRegistrationError{ErrorCode: "invalid_client_metadata"})
			return
		}
		client := &oauthex.ClientRegistrationResponse{ClientID: "registered"}
		if asked.TokenEndpointAuthMethod != "none" {
			client.ClientSecret = marker
		}
		reply(w, http.StatusCreated, client)
	case "/token":
		a.token(w, r)
	default:
		http.NotFound(w, r)
	}
}

func (a *issuer) token(w http.ResponseWriter, r *http.Request) {
	a.last = r
	good := r.FormValue("code") == oauth2.S256ChallengeFromVerifier(r.FormValue("code_verifier"))
	if r.FormValue("grant_type") == "refresh_token" {
		if a.refreshes.Add(1); a.interfere != nil && a.interfere(w) {
			return
		}
		good = r.FormValue("refresh_token") == fmt.Sprint("refresh-", a.issued)
	}
	if !good {
		reply(w, http.StatusBadRequest, json.RawMessage(`{"error":"invalid_grant"}`))
		return
	}
	a.issued++
	reply(w, http.StatusOK, json.RawMessage(fmt.Sprintf(
		`{"access_token":"access-%d","refresh_token":"refresh-%[1]d","token_type":"Bearer","expires_in":3600,"scope":"read"}`, a.issued)))
}

func (a *issuer) config() Config {
	return Config{Type: OAuth, Issuer: a.url, ClientID: "app", Scopes: []string{"read", "write"}}
}

// start returns the parameters of a sign-in link, and where a consent leads.
func (r rig) start() (asked url.Values, callback string) {
	r.Helper()
	link, _, err := r.startFlow(r.Context(), false)
	r.ok(err)
	asked = must(url.Parse(link)).Query()
	return asked, asked.Get("redirect_uri") + "?state=" + asked.Get("state") + "&code=" + asked.Get("code_challenge")
}

func (r rig) signIn() url.Values {
	r.Helper()
	asked, callback := r.start()
	r.page(200, "GET", callback, "")
	return asked
}

func (r rig) cannotStart(cause string) {
	r.Helper()
	_, _, err := r.startFlow(r.Context(), false)
	r.has(err, cause)
}

func signedIn(t *testing.T, targets ...string) (rig, *issuer) {
	a := newIssuer(t)
	r := newRig(t, a.config(), targets...)
	r.signIn()
	return r, a
}

func TestSignIn(t *testing.T) {
	r := newRig(t, newIssuer(t).config())
	r.fails(r.check(), protocol.AuthOAuthMissing)
	asked, callback := r.start()
	r.equal([]string{asked.Get("response_type"), asked.Get("code_challenge_method"), asked.Get("scope")}, []string{"code", "S256", "read write"})
	r.page(400, "GET", strings.Replace(callback, "state=", "state=X", 1), "")
	r.page(400, "HEAD", callback, "")
	r.page(410, "GET", strings.Replace(asked.Get("redirect_uri"), callbackPath, handoffPath, 1)+asked.Get("state"), "")
	r.has(r.page(200, "GET", callback, ""), "Connected to shop")
	r.has(r.page(400, "GET", callback, ""), "no longer works")
	r.equal(r.current(), "access-1")
	r.equal(r.status(t.Context()).Scopes, []string{"read"}) // as granted
	r.equal(r.set.options.Secrets.Mask("access-1 refresh-1"), "[masked] [masked]")
}

func TestSignInThatFails(t *testing.T) {
	a := newIssuer(t)
	a.meta.AuthorizationResponseIssParameterSupported = true
	r := newRig(t, a.config())
	for more, cause := range map[string]string{
		"":                           "does not name its issuer",
		"&iss=https://other.example": "the reply came from",
		"X&iss=" + a.url:             "400 invalid_grant",
		"&iss=" + a.url + "&error=access_denied&error_description=<b>": "access_denied (&lt;b&gt;)",
	} {
		_, callback := r.start()
		r.has(r.page(400, "GET", callback+more, ""), cause)
		r.has(r.page(400, "GET", callback+"&iss="+a.url, ""), "no longer works")
	}
	_, callback := r.start()
	r.pass(15 * time.Minute)
	r.has(r.page(400, "GET", callback+"&iss="+a.url, ""), "no longer works")
	r.equal(r.state(), "missing")
}

func TestSignInThroughTheModelNeedsConfirming(t *testing.T) {
	config := newIssuer(t).config()
	config.Approval = new(true)
	r := newRig(t, config)
	r.signIn()
	r.equal(r.state(), "pending")
	r.ok(r.SignIn(t.Context(), func(link string) {
		asked := must(url.Parse(link)).Query()
		r.page(200, "GET", asked.Get("redirect_uri")+"?state="+asked.Get("state")+"&code="+asked.Get("code_challenge"), "")
	}))
	r.equal([]string{r.state(), r.current()}, []string{"ready", "access-2"})
}

func TestOtherSettingsNeedANewSignIn(t *testing.T) {
	r, a := signedIn(t)
	config := a.config()
	config.Scopes = []string{"write", "read"}
	r.equal(r.another(config).state(), "ready")
	for _, edit := range []func(*Config){
		func(c *Config) { c.Scopes = append(c.Scopes, "admin") },
		func(c *Config) { c.Issuer = newIssuer(t).url },
		func(c *Config) { c.ClientID = "other" },
		func(c *Config) { c.Resource = new("https://other.example") },
	} {
		config := a.config()
		edit(&config)
		r.has(r.fails(r.another(config).check(), protocol.AuthOAuthMissing), "other settings")
	}
}

func TestClientSecret(t *testing.T) {
	a := newIssuer(t)
	config := Config{Type: OAuth, AuthorizationURL: a.url + "/authorize", TokenURL: a.url + "/token", ClientID: "app", ClientSecretEnv: "SHOP_SECRET"}
	t.Setenv("SHOP_SECRET", "")
	newRig(t, config).cannotStart("SHOP_SECRET, which holds the client's secret, is not set")
	t.Setenv("SHOP_SECRET", marker)
	for style, want := range map[string]string{"": marker + "|", "post": "|" + marker} {
		config.ClientAuth = style
		r := newRig(t, config)
		r.equal(strings.Contains(r.signIn().Encode(), marker), false)
		r.pass(time.Hour)
		r.ok(r.check())
		a.with(func() {
			_, password, _ := a.last.BasicAuth()
			r.equal(a.last.FormValue("grant_type")+" "+password+"|"+a.last.FormValue("client_secret"), "refresh_token "+want)
		})
	}
}

func TestRefreshComesJustBeforeExpiry(t *testing.T) {
	r, a := signedIn(t)
	r.pass(58 * time.Minute)
	r.equal(r.current(), "access-1")
	r.pass(time.Minute)
	r.equal([]any{r.current(), r.another(r.config).current(), a.refreshes.Load()}, []any{"access-2", "access-2", 1})
}

func TestFailedRefreshKeepsTheSignIn(t *testing.T) {
	r, a := signedIn(t)
	a.with(func() {
		a.interfere = func(w http.ResponseWriter) bool { http.Error(w, marker, http.StatusServiceUnavailable); return true }
	})
	r.pass(59 * time.Minute)
	r.equal(r.current(), "access-1") // it has a minute left
	r.pass(time.Minute)
	failure := r.fails(r.check(), protocol.AuthRefreshFailed)
	r.has(failure, "answered 503.")
	r.has(recoveryOf(r.check()).OAuthInstructions, "first wait a moment and repeat the call")
	r.equal(strings.Contains(failure, marker), false)
	a.with(func() { a.interfere = nil })
	r.equal(r.current(), "access-2")
}

func TestRefreshTokenFollowsNoRedirect(t *testing.T) {
	r, a := signedIn(t)
	elsewhere := serve(t, func(http.ResponseWriter, *http.Request) { t.Error("the redirect was followed") })
	a.with(func() {
		a.interfere = func(w http.ResponseWriter) bool {
			w.Header().Set("Location", elsewhere)
			w.WriteHeader(http.StatusTemporaryRedirect)
			return true
		}
	})
	r.pass(time.Hour)
	r.fails(r.check(), protocol.AuthRefreshFailed)
}

func TestRevokedSignInIsNotTriedAgain(t *testing.T) {
	r, a := signedIn(t)
	a.with(func() { a.issued++ })
	r.pass(time.Hour)
	r.fails(r.check(), protocol.AuthReauthRequired)
	r.fails(r.another(r.config).check(), protocol.AuthReauthRequired)
	r.equal([]any{a.refreshes.Load(), r.state()}, []any{1, "reauth_required"})
	r.signIn()
	r.equal(r.current(), "access-3")
}

func TestInterruptLosesNoRotatedToken(t *testing.T) {
	r, a := signedIn(t)
	ctx, interrupt := context.WithCancel(t.Context())
	returned := make(chan struct{})
	a.with(func() {
		a.interfere = func(http.ResponseWriter) bool { interrupt(); <-returned; return false }
	})
	r.pass(time.Hour)
	_, err := r.Check(ctx)
	close(returned)
	r.equal(err, context.Canceled)
	r.ok(r.set.close(t.Context()))
	r.equal([]any{r.another(r.config).current(), a.refreshes.Load()}, []any{"access-2", 1})
}

func TestStoreFaultLosesNoRotatedToken(t *testing.T) {
	r, a := signedIn(t)
	r.vault.failing("set")
	r.pass(time.Hour)
	r.equal(r.current(), "access-2")
	r.pass(time.Hour)
	r.equal(r.current(), "access-3")
	r.vault.fault = nil
	r.equal([]any{r.current(), r.another(r.config).current(), a.refreshes.Load()}, []any{"access-3", "access-3", 2})
}

func TestTokensOfLongAgoAreNotKept(t *testing.T) {
	r, _ := signedIn(t)
	for range 40 {
		r.pass(time.Hour)
		r.ok(r.check())
	}
	r.equal(r.set.options.Secrets.Mask("access-5 refresh-5 access-30 refresh-41"), "access-5 refresh-5 [masked] [masked]")
}

func TestForgottenClientNeedsANewSignIn(t *testing.T) {
	for id, want := range map[string]protocol.AuthCode{"": protocol.AuthReauthRequired, "app": protocol.AuthRefreshFailed} {
		a := newIssuer(t)
		r := newRig(t, Config{Type: OAuth, Issuer: a.url, ClientID: id})
		r.signIn()
		a.with(func() {
			a.interfere = func(w http.ResponseWriter) bool {
				reply(w, http.StatusUnauthorized, json.RawMessage(`{"error":"invalid_client"}`))
				return true
			}
		})
		r.pass(time.Hour)
		r.fails(r.check(), want)
	}
}
