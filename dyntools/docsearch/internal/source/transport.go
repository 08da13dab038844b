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

// patience is how long a server may be silent. A whole download may take any time.
const patience = time.Minute

var errMetadata = errors.New("it leads to a link-local address or a cloud's instance metadata, which is never a source")

// isMetadata tells the hosts at which clouds give out the machine's credentials. A
// redirect to one would put those in the index.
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

// transport asks barred about each request's host, which a proxy may resolve, and
// about each address that it connects to.
func (l *Listing) transport(barred func(host string) bool) *http.Transport {
	dialer := net.Dialer{Timeout: patience / 2, Control: func(_, address string, _ syscall.RawConn) error {
		if host, _, _ := net.SplitHostPort(address); barred(host) {
			return errMetadata
		}
		return nil
	}}
	t := &http.Transport{
		MaxIdleConnsPerHost: downloads, DisableCompression: true,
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
			return impatientConn{conn}, nil
		},
	}
	l.closers = append(l.closers, func() error { t.CloseIdleConnections(); return nil })
	return t
}

type impatientConn struct{ net.Conn }

func (c impatientConn) Read(p []byte) (int, error) {
	_ = c.SetDeadline(time.Now().Add(patience)) // it fails only if the read will
	return c.Conn.Read(p)
}

func (c impatientConn) Write(p []byte) (int, error) {
	_ = c.SetDeadline(time.Now().Add(patience))
	return c.Conn.Write(p)
}
