package inbox

import (
	"crypto/tls"
	"errors"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
)

// testCertificate is for example.com and the loopback addresses. The client trusts it.
func testCertificate() (*tls.Certificate, *http.Client) {
	server := httptest.NewTLSServer(nil)
	defer server.Close()
	return &server.TLS.Certificates[0], server.Client()
}

func siteAt(ip string, options Options) site {
	s := must(newSite(ip, net.ParseIP(ip), options))
	s.port = "8080"
	return s
}

func TestForeignHostsAndOriginsAreRefused(t *testing.T) {
	certificate, _ := testCertificate()
	local := siteAt("127.0.0.1", Options{})
	proxied := siteAt("127.0.0.1", Options{PublicURL: "https://Team.test:443/"})
	secure := siteAt("0.0.0.0", Options{Certificate: certificate})
	for _, c := range []struct {
		site         site
		host, origin string
		want         int
	}{
		{local, "127.0.0.1:8080", "", 200},
		{local, "127.0.0.1:8080", "http://127.0.0.1:8080", 200},
		{local, "LOCALHOST:8080", "http://localhost:8080", 200},
		{local, "", "", 403},
		{local, "127.0.0.1", "", 403},
		{local, "127.0.0.1:8081", "", 403},
		{local, "127.0.0.2:8080", "", 403},
		{local, "other.test:8080", "http://other.test:8080", 403},
		{local, "127.0.0.1:8080", "http://127.0.0.1:8081", 403},
		{local, "127.0.0.1:8080", "https://127.0.0.1:8080", 403},
		{local, "127.0.0.1:8080", "null", 403},
		{proxied, "team.test", "https://team.test", 200},
		{proxied, "127.0.0.1:8080", "https://team.test", 200},
		{proxied, "team.test", "http://team.test", 403},
		{proxied, "team.test:8443", "", 403},
		{secure, "example.com:8080", "https://example.com:8080", 200},
		{secure, "example.com:8080", "http://example.com:8080", 403},
		{secure, "other.test:8080", "", 403},
	} {
		request := httptest.NewRequest(http.MethodGet, "/", nil)
		request.Host = c.host
		if c.origin != "" {
			request.Header.Set("Origin", c.origin)
		}
		response := httptest.NewRecorder()
		c.site.protect(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {})).ServeHTTP(response, request)
		if response.Code != c.want {
			t.Errorf("Host %q and Origin %q: got %d, want %d", c.host, c.origin, response.Code, c.want)
		}
	}
	got := local.origin() + " " + proxied.origin() + " " + secure.origin()
	if got != "http://127.0.0.1:8080 https://team.test https://example.com:8080" {
		t.Errorf("the links lead to %s", got)
	}
}

func TestOffLoopbackNeedsTLS(t *testing.T) {
	for publicURL, want := range map[string]error{
		"":                         ErrNoTLS,
		"http://localhost:9000":    ErrNoTLS,
		"https://team.test":        nil,
		"http://team.test":         ErrPublicURL,
		"https://team.test/inbox":  ErrPublicURL,
		"https://person@team.test": ErrPublicURL,
		"team.test":                ErrPublicURL,
	} {
		if _, err := newSite("", nil, Options{PublicURL: publicURL}); !errors.Is(err, want) {
			t.Errorf("%q: got %v, want %v", publicURL, err, want)
		}
	}
}

func TestShellOverTLS(t *testing.T) {
	certificate, client := testCertificate()
	server := must(Listen("127.0.0.1:0", Options{Certificate: certificate}))
	server.Start(nil) // The shell needs no runtime, since it has no data.
	response, err := client.Get(must(server.NewLink("")))
	if err != nil {
		t.Fatal(err)
	}
	if err := errors.Join(response.Body.Close(), server.Close()); err != nil || response.StatusCode != http.StatusOK {
		t.Fatal(err, response.Status)
	}
	var headers strings.Builder
	_ = response.Header.Write(&headers)
	has(t, headers.String(), "frame-ancestors 'none'", "X-Frame-Options: DENY", "no-store", "no-referrer")
	lacks(t, headers.String(), "unsafe-", "Set-Cookie", "Access-Control")
}
