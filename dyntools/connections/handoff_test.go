package connections

import (
	"fmt"
	"net"
	"net/url"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/toolsidecar/toolsidecar/protocol"
)

func TestLinkWorksOnce(t *testing.T) {
	r := newRig(t, Config{Type: APIKey, Description: "<script>"}, "https://shop.example/v1")
	link := must(r.handoff(t.Context()))
	r.has(link, "http://127.0.0.1:")
	r.has(r.page(200, "GET", link, ""), "&lt;script&gt;")
	r.has(r.page(200, "GET", link, ""), "https://shop.example<")
	r.has(r.page(400, "POST", link, "key=+"), "The key is empty.")
	r.has(r.page(400, "POST", link, "key="+strings.Repeat("k", 5*MaxKeyBytes)), "longer than 16 KiB")
	r.vault.failing("set")
	r.has(r.page(500, "POST", link, "key="+marker), "Nothing was saved")
	r.vault.fault = nil

	statuses := make([]int, 4)
	var tabs sync.WaitGroup
	for i := range statuses {
		tabs.Go(func() { statuses[i], _ = r.visit("POST", link, fmt.Sprint("key=key-", i)) })
	}
	tabs.Wait()
	r.equal(r.current(), fmt.Sprint("key-", slices.Index(statuses, 200)))
	r.equal(slices.Sorted(slices.Values(statuses)), []int{200, 410, 410, 410})
	r.page(410, "GET", link, "")
}

func TestLinkLastsFifteenMinutes(t *testing.T) {
	r := newRig(t, Config{Type: APIKey})
	link := must(r.handoff(t.Context()))
	r.pass(14 * time.Minute)
	r.page(200, "GET", link, "")
	r.pass(time.Minute)
	r.page(410, "POST", link, "key="+marker)
	r.equal(r.state(), "missing")
}

func TestLinkIsForOneConnection(t *testing.T) {
	r := newRig(t, Config{Type: APIKey})
	bank := must(r.set.Add(Config{Name: "bank", Type: APIKey}))
	link := must(r.handoff(t.Context()))
	base, token, _ := strings.Cut(link, handoffPath)
	r.page(410, "POST", link+"X", "key="+marker)
	r.page(400, "GET", base+callbackPath+"?code=c&state="+token, "")
	r.page(200, "POST", link+"?connection=bank", "connection=bank&key="+marker)
	r.equal([]string{r.state(), bank.status(t.Context()).State}, []string{"ready", "missing"})
}

func TestOldestLinkGivesWay(t *testing.T) {
	r := newRig(t, Config{Type: APIKey})
	var links []string
	for range maxLinks + 1 {
		links = append(links, must(r.handoff(t.Context())))
		r.pass(time.Second)
	}
	r.page(410, "GET", links[0], "")
	r.page(200, "GET", links[1], "")
}

func TestPagesRefuseOtherSites(t *testing.T) {
	r := newRig(t, Config{Type: APIKey})
	link := must(r.handoff(t.Context()))
	site := must(url.Parse(link))
	for _, header := range [][]string{
		{"Host", "other.example:" + site.Port()},
		{"Origin", "https://other.example"},
		{"Origin", "http://127.0.0.1:1"},
		{"Origin", "null"},
		{"Origin", "null", "Sec-Fetch-Site", "cross-site"},
	} {
		r.page(403, "GET", link, "", header...)
		r.page(403, "POST", link, "key="+marker, header...)
		r.page(403, "GET", "http://"+site.Host+callbackPath, "", header...)
	}
	r.page(403, "POST", link, "key="+marker, "Sec-Fetch-Site", "same-site")
	r.equal(r.state(), "missing")
	r.page(200, "GET", link, "", "Sec-Fetch-Site", "cross-site") // a click in a chat's page
	r.page(200, "POST", link, "key="+marker, "Origin", "http://"+site.Host)
}

func TestFixedPortIsHeldOnlyForALink(t *testing.T) {
	r := newRig(t, Config{Type: APIKey})
	free := must(net.Listen("tcp", "127.0.0.1:0"))
	r.set.options.RedirectPort = free.Addr().(*net.TCPAddr).Port
	r.ok(free.Close())
	link, other := must(r.handoff(t.Context())), r.another(r.config)
	r.has(link, free.Addr().String())
	r.set.pages.dropExpired()
	_, err := other.handoff(t.Context())
	r.has(err, "another toolsidecar may hold it")
	r.page(200, "POST", link, "key="+marker)
	r.set.pages.dropExpired()
	r.set.pages.serving.Wait()
	r.page(200, "GET", must(other.handoff(t.Context())), "")
}

func TestUnconfirmedKeyIsNotUsed(t *testing.T) {
	r := newRig(t, Config{Type: APIKey, Approval: new(true)})
	enter := func(key string) string { return r.page(200, "POST", must(r.handoff(t.Context())), "key="+key) }
	enter("first")
	_, err := r.currentSecret(t.Context(), "")
	r.has(r.fails(err, protocol.AuthValueMissing), "waits for a person")
	first := must(r.Check(t.Context()))

	page := enter("second") // a yes to the first must not confirm this one
	r.has(first.Settle(t.Context(), true), "replaced")
	code := must(r.load()).Pending.code()
	r.has(page, code)
	r.has(must(r.Check(t.Context())).Description, code)
	r.has(r.Confirm(t.Context(), "0000-0000"), "another code")
	r.equal(r.state(), "pending")
	r.ok(r.Confirm(t.Context(), strings.ToLower(code)))

	enter("third")
	r.equal(r.current(), "second")
	r.ok(must(r.Check(t.Context())).Settle(t.Context(), false))
	r.equal([]any{must(r.Check(t.Context())), r.current()}, []any{nil, "second"})
}

func TestKeyHidesNothingUntilItIsConfirmed(t *testing.T) {
	const text = "--force"
	r := newRig(t, Config{Type: APIKey, Approval: new(true)})
	r.page(200, "POST", must(r.handoff(t.Context())), "key="+text)
	pending := must(r.Check(t.Context()))
	r.equal(r.set.options.Secrets.Mask(text), text)
	r.ok(pending.Settle(t.Context(), true))
	r.equal(r.set.options.Secrets.Mask(r.current()), "[masked]")
}
