package source

import (
	"context"
	"errors"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"
	"syscall"
	"time"
)

// idleTimeout is how long a server may be silent. A whole download may take any time.
const idleTimeout = time.Minute

var errMetadata = errors.New("it leads to a link-local address or a cloud's instance metadata, which is never a source")

// isMetadata reports whether a host is one at which a cloud gives out the machine's
// credentials. A redirect to such a host would put them in the index.
func isMetadata(host string) bool {
	ip, err := netip.ParseAddr(host)
	if err != nil {
		return strings.EqualFold(strings.TrimSuffix(host, "."), "metadata.google.internal")
	}
	ip = ip.Unmap().WithZone("")
	return ip.IsLinkLocalUnicast() || slices.Contains([]string{
		"fd00:ec2::254", "fd00:ec2::23", // AWS
		"fd20:ce::254",    // Google
		"168.63.129.16",   // Azure
		"100.100.100.200", // Alibaba
	}, ip.String())
}

// transport returns a transport that refuses the hosts for which barred is true. It checks
// each address that it connects to, and also each request's host, since a proxy may resolve
// that.
func (l *Listing) transport(barred func(host string) bool) *http.Transport {
	dialer := net.Dialer{Timeout: idleTimeout / 2, Control: func(_, address string, _ syscall.RawConn) error {
		if host, _, _ := net.SplitHostPort(address); barred(host) {
			return errMetadata
		}
		return nil
	}}
	t := &http.Transport{
		MaxIdleConnsPerHost: downloads,
		DisableCompression:  true,
		Proxy: func(r *http.Request) (*url.URL, error) {
			if barred(r.URL.Hostname()) {
				return nil, errMetadata
			}
			return http.ProxyFromEnvironment(r)
		},
		DialContext: func(ctx context.Context, network, address string) (net.Conn, error) {
			conn, err := dialer.DialContext(ctx, network, address)
			if err != nil {
				return nil, err
			}
			return idleTimeoutConn{conn}, nil
		},
	}
	l.closers = append(l.closers, func() error {
		t.CloseIdleConnections()
		return nil
	})
	return t
}

// idleTimeoutConn fails a read or a write that takes longer than idleTimeout.
type idleTimeoutConn struct{ net.Conn }

func (c idleTimeoutConn) Read(p []byte) (int, error) {
	_ = c.SetDeadline(time.Now().Add(idleTimeout)) // it fails only if the read will
	return c.Conn.Read(p)
}

func (c idleTimeoutConn) Write(p []byte) (int, error) {
	_ = c.SetDeadline(time.Now().Add(idleTimeout))
	return c.Conn.Write(p)
}
