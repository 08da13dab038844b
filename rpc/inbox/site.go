package inbox

import (
	"cmp"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/toolsidecar/toolsidecar/rpc/internal/httpdoor"
)

// ErrPublicURL is the error of an [Options.PublicURL] that cannot be used.
var ErrPublicURL = errors.New("it must be an origin such as https://approvals.example.com, with no path; " +
	"http will do only on loopback")

// site says under which names the page is reached. Any other is foreign, also another port of this machine.
type site struct {
	name string // It is the host that the address gave.
	ip   net.IP // It is nil or unspecified if the server listens on all addresses.
	port string
	// certificate is nil without TLS, and public without a proxy.
	certificate *x509.Certificate
	public      *url.URL
}

// newSite leaves the port to be set once it is bound.
func newSite(name string, ip net.IP, options Options) (s site, err error) {
	s = site{name: strings.ToLower(name), ip: ip}
	if options.Certificate != nil {
		if s.certificate, err = x509.ParseCertificate(options.Certificate.Certificate[0]); err != nil {
			return s, err
		}
	}
	if options.PublicURL != "" {
		if s.public, err = parsePublicURL(options.PublicURL); err != nil {
			return s, err
		}
	}
	hasProxy := s.public != nil && s.public.Scheme == "https"
	if !ip.IsLoopback() && s.certificate == nil && !hasProxy {
		return s, ErrNoTLS
	}
	return s, nil
}

// parsePublicURL returns an origin as a browser writes it.
func parsePublicURL(text string) (*url.URL, error) {
	text = strings.ToLower(strings.TrimSuffix(text, "/"))
	u, err := url.Parse(text)
	if err != nil || u.Hostname() == "" || text != u.Scheme+"://"+u.Host {
		return nil, ErrPublicURL
	}
	isLocal := u.Hostname() == "localhost" || net.ParseIP(u.Hostname()).IsLoopback()
	if u.Scheme != "https" && (u.Scheme != "http" || !isLocal) {
		return nil, ErrPublicURL
	}
	u.Host = strings.TrimSuffix(u.Host, ":"+defaultPort(u.Scheme))
	return u, nil
}

func defaultPort(scheme string) string {
	if scheme == "https" {
		return "443"
	}
	return "80"
}

func (s site) scheme() string {
	if s.certificate != nil {
		return "https"
	}
	return "http"
}

func (s site) listensOnAll() bool { return s.ip == nil || s.ip.IsUnspecified() }

// origin returns where a sign-in link leads.
func (s site) origin() string {
	if s.public != nil {
		return s.public.String()
	}
	return s.scheme() + "://" + net.JoinHostPort(s.linkHost(), s.port)
}

// linkHost returns a name that the certificate has. Without TLS it is the bound IP address, since
// "localhost" may also stand for one on which another program listens.
func (s site) linkHost() string {
	switch {
	case s.certificate == nil:
		return s.ip.String()
	case !s.listensOnAll() && s.certificate.VerifyHostname(s.name) == nil:
		return s.name
	}
	for _, name := range s.certificate.DNSNames {
		if !strings.Contains(name, "*") {
			return name
		}
	}
	switch {
	case len(s.certificate.IPAddresses) > 0:
		return s.certificate.IPAddresses[0].String()
	case s.listensOnAll():
		return "localhost"
	}
	return s.name
}

// isDirect reports whether a Host header names the bound address.
func (s site) isDirect(host string) bool {
	u := url.URL{Host: host}
	name := u.Hostname()
	ip := net.ParseIP(name)
	switch {
	case name == "" || cmp.Or(u.Port(), defaultPort(s.scheme())) != s.port:
		return false
	case s.certificate != nil && s.certificate.VerifyHostname(name) == nil:
		return true
	case ip != nil:
		return s.listensOnAll() || ip.Equal(s.ip)
	}
	return name == s.name || name == "localhost" && (s.listensOnAll() || s.ip.IsLoopback())
}

// check returns why a request is foreign, or nil.
func (s site) check(r *http.Request) error {
	host := strings.ToLower(r.Host)
	var origins []string
	if s.isDirect(host) {
		origins = append(origins, s.scheme()+"://"+host)
	}
	isPublic := s.public != nil && strings.TrimSuffix(host, ":"+defaultPort(s.public.Scheme)) == s.public.Host
	if origins == nil && !isPublic {
		return fmt.Errorf("the Host %.80q does not name this server; for a proxy or a tunnel, give --public-url", host)
	}
	if s.public != nil { // A proxy may pass on either name as the Host.
		origins = append(origins, s.public.String())
	}
	for _, origin := range r.Header.Values("Origin") {
		if !slices.Contains(origins, strings.ToLower(origin)) {
			return errors.New("requests from another origin are refused")
		}
	}
	return nil
}

const contentPolicy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; " +
	"connect-src 'self'; worker-src 'none'; form-action 'none'; base-uri 'none'; frame-ancestors 'none'"

// protect refuses foreign requests, and keeps every response out of other pages and of caches.
func (s site) protect(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		header := w.Header()
		header.Set("Content-Security-Policy", contentPolicy)
		header.Set("X-Frame-Options", "DENY")
		header.Set("Cross-Origin-Opener-Policy", "same-origin")
		header.Set("Cross-Origin-Resource-Policy", "same-origin")
		header.Set("Referrer-Policy", "no-referrer")
		header.Set("X-Content-Type-Options", "nosniff")
		header.Set("Cache-Control", "no-store")
		if err := s.check(r); err != nil {
			httpdoor.Refuse(w, http.StatusForbidden, err.Error())
			return
		}
		next.ServeHTTP(w, r)
	})
}
