package connections

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/zalando/go-keyring"

	"github.com/toolsidecar/toolsidecar/dyntools"
	"github.com/toolsidecar/toolsidecar/protocol"
)

const marker = "sk-marker-4f1c9e"

// rig is one connection in an open set, with a clock that can be put forward and
// a keyring in memory.
type rig struct {
	*testing.T
	*Connection
	vault *memoryVault
	ahead *atomic.Int64
}

func newRig(t *testing.T, config Config, targets ...string) rig {
	t.Helper()
	return openRig(t, Options{State: filepath.Join(t.TempDir(), "state.db")}, &memoryVault{items: map[string]string{}}, config, targets...)
}

// another is what a second process on the same machine has.
func (r rig) another(config Config, targets ...string) rig {
	r.Helper()
	return openRig(r.T, r.set.options, r.vault, config, targets...)
}

// openRig binds a target that ends in /mcp as an MCP server.
func openRig(t *testing.T, options Options, vault *memoryVault, config Config, targets ...string) rig {
	t.Helper()
	r, set := rig{T: t, vault: vault, ahead: new(atomic.Int64)}, NewSet()
	set.stores[Keyring] = newKeyringStore(vault)
	set.now = func() time.Time { return time.Now().Add(time.Duration(r.ahead.Load())) }
	if config.Name == "" {
		config.Name = "shop"
	}
	if config.Approval == nil { // Most tests use a link only to get a credential.
		config.Approval = new(false)
	}
	r.Connection = must(set.Add(config))
	for _, target := range targets {
		bind := r.Bind
		if strings.HasSuffix(target, "/mcp") {
			bind = r.BindResource
		}
		r.ok(bind(must(url.Parse(target))))
	}
	options.Secrets = new(dyntools.Secrets)
	set.open(options)
	t.Cleanup(func() { r.ok(set.close(context.Background())) })
	return r
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func (r rig) pass(d time.Duration) { r.ahead.Add(int64(d)) }

func (r rig) ok(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

func (r rig) equal(got, want any) {
	r.Helper()
	if fmt.Sprint(got) != fmt.Sprint(want) {
		r.Fatalf("got %v, want %v", got, want)
	}
}

func (r rig) has(got any, want string) {
	r.Helper()
	if !strings.Contains(fmt.Sprint(got), want) {
		r.Fatalf("no %q in: %v", want, got)
	}
}

// fails returns the failure's message.
func (r rig) fails(err error, code protocol.AuthCode) string {
	r.Helper()
	failure, ok := errors.AsType[*protocol.AuthFailure](err)
	if !ok || failure.Code != code {
		r.Fatalf("got %#v (%v), want %s", failure, err, code)
	}
	return failure.Message
}

func recoveryOf(err error) protocol.Recovery {
	failure, _ := errors.AsType[*protocol.AuthFailure](err)
	return failure.Details.Recovery
}

func (r rig) enter(key string) error {
	return r.Enter(r.Context(), func() (string, error) { return key, nil })
}

func (r rig) state() string { return r.status(r.Context()).State }

// check returns why a call would not start.
func (r rig) check() error {
	_, err := r.Check(r.Context())
	return err
}

func (r rig) current() string {
	r.Helper()
	secret, err := r.currentSecret(r.Context(), "")
	r.ok(err)
	return secret
}

// post sends "order" as a tool would, and returns the reply's body.
func (r rig) post(address string) (string, error) {
	client := http.Client{Transport: r.Transport(must(url.Parse(address)), nil)}
	response, err := client.Post(address, "text/plain", strings.NewReader("order"))
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	return string(must(io.ReadAll(response.Body))), nil
}

func (r rig) refusal(address string) error {
	_, err := r.post(address)
	return err
}

// visit returns a page's status and text, as a browser gets them. Headers come as
// name and value.
func (r rig) visit(method, address, form string, headers ...string) (int, string) {
	r.Helper()
	request := must(http.NewRequest(method, address, strings.NewReader(form)))
	request.Close = true
	request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	for i := 0; i < len(headers); i += 2 {
		request.Header.Set(headers[i], headers[i+1])
	}
	request.Host = request.Header.Get("Host")
	response, err := http.DefaultClient.Do(request)
	r.ok(err)
	defer response.Body.Close()
	return response.StatusCode, string(must(io.ReadAll(response.Body)))
}

func (r rig) page(status int, method, address, form string, headers ...string) string {
	r.Helper()
	got, text := r.visit(method, address, form, headers...)
	if got != status {
		r.Fatalf("%s %s %q: got %d, want %d:\n%s", method, address, headers, got, status, text)
	}
	return text
}

func serve(t *testing.T, handler http.HandlerFunc) string {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server.URL
}

func reply(w http.ResponseWriter, status int, value any) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(value)
}

type memoryVault struct {
	mu    sync.Mutex
	items map[string]string
	// fault, if set, comes before each operation and may fail it.
	fault func(operation string) error
}

func (v *memoryVault) failing(operation string) {
	v.fault = func(asked string) error {
		if asked == operation {
			return errors.New("it is locked")
		}
		return nil
	}
}

func (v *memoryVault) do(operation string, work func() error) error {
	if v.fault != nil {
		if err := v.fault(operation); err != nil {
			return err
		}
	}
	v.mu.Lock()
	defer v.mu.Unlock()
	return work()
}

func (v *memoryVault) reach() error { return v.do("reach", func() error { return nil }) }

func (v *memoryVault) get(item string) (value string, err error) {
	err = v.do("get", func() error {
		if value = v.items[item]; value == "" {
			return keyring.ErrNotFound
		}
		return nil
	})
	return value, err
}

func (v *memoryVault) set(item, value string) error {
	return v.do("set", func() error {
		if len(value) > 2560 { // as on Windows
			return keyring.ErrSetDataTooBig
		}
		v.items[item] = value
		return nil
	})
}

func (v *memoryVault) delete(item string) error {
	return v.do("delete", func() error { delete(v.items, item); return nil })
}
