package soak

import (
	"bufio"
	"net"
	"net/http"
	"regexp"
	"sync"
	"testing"
	"time"

	"github.com/toolsidecar/toolsidecar/conformance/internal/sidecar"
)

func TestHTTPLimits(t *testing.T) {
	const (
		header = "GET /tools HTTP/1.1\r\nHost: localhost\r\nFiller: FILL\r\n\r\n"
		body   = "POST /tools/docs/init HTTP/1.1\r\nHost: localhost\r\nContent-Length: 1073741824\r\n\r\nFILL"
	)
	sends := func(name, text string, size, status int) limit {
		return limit{name: name, door: []string{"serve", "--http", "127.0.0.1:0"}, try: func(p *process) {
			address := p.httpAddress()
			p.overHTTP(address, text, size, status)
			p.overHTTP(address, header, 1, http.StatusOK)
		}}
	}
	tryLimits(t, `tools.docs = { type = "vectorstore", description = "Search.", source = "." }`, []limit{
		sends("headers, below", header, 63*kib, http.StatusOK),
		sends("headers, above", header, 1024*mib, http.StatusRequestHeaderFieldsTooLarge),
		sends("a body, which is not read", body, 1024*mib, http.StatusCreated),
	})
}

// httpAddress polls the log, which gives no event.
func (p *process) httpAddress() string {
	logged := regexp.MustCompile(`"http://([^"]+)"`)
	for start := time.Now(); time.Since(start) < sidecar.Patience; time.Sleep(5 * time.Millisecond) {
		if found := logged.FindStringSubmatch(p.Stderr()); found != nil {
			return found[1]
		}
	}
	p.t.Fatal("it logged no address")
	return ""
}

// overHTTP floods a request, and expects the status while it still writes.
func (p *process) overHTTP(address, text string, size, status int) {
	conn, err := net.Dial("tcp", address)
	check(p.t, err)
	check(p.t, conn.SetDeadline(time.Now().Add(sidecar.Patience)))
	var writer sync.WaitGroup
	writer.Go(func() { _ = flood(conn, text, "x", size) }) // a refusal cuts it short
	defer func() { _ = conn.Close(); writer.Wait() }()
	response, err := http.ReadResponse(bufio.NewReader(conn), nil)
	check(p.t, err)
	if _ = response.Body.Close(); response.StatusCode != status {
		p.t.Errorf("the status is %d, not %d", response.StatusCode, status)
	}
}
