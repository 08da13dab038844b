package connections

import (
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"testing"

	"github.com/toolsidecar/toolsidecar/protocol"
)

func TestKeyAsPeopleCopyIt(t *testing.T) {
	r := newRig(t, Config{Type: APIKey}, "https://shop.example")
	for _, text := range []string{marker, " " + marker + "\r\n", "\ufeff" + marker + "\u200b\u00a0", "Bearer " + marker} {
		r.ok(r.enter(text))
		r.equal(r.current(), marker)
	}
	for text, cause := range map[string]string{
		"\t\n": "is empty", "a\nb": "more than one line", "a\x00b": "cannot be printed", "a\xffb": "cannot be printed",
		strings.Repeat("k", MaxKeyBytes+1): "longer than 16 KiB",
	} {
		r.has(r.enter(text), cause)
		r.equal(r.current(), marker)
	}
}

func TestKeyFromEnv(t *testing.T) {
	t.Setenv("SHOP_KEY", "")
	config := Config{Type: APIKey, FromEnv: "SHOP_KEY"}
	r := newRig(t, config)
	r.has(r.fails(r.check(), protocol.AuthValueMissing), "SHOP_KEY is not set")

	t.Setenv("SHOP_KEY", marker+"\n")
	r = r.another(config)
	r.equal(r.set.options.Secrets.Mask(marker), "[masked]") // before any use
	r.equal(r.current(), marker)
	r.equal(r.status(t.Context()).Source, "env")

	r.ok(r.enter("entered"))
	r.equal(r.current(), "entered")
	r.ok(r.Forget(t.Context()))
	r.equal(r.current(), marker)
}

func script(t *testing.T, text string) Config {
	if runtime.GOOS == "windows" {
		t.Skip("it needs sh")
	}
	return Config{Type: APIKey, Env: "KEY", FromCommand: []string{"sh", "-c", text}, Dir: t.TempDir()}
}

func TestKeyFromCommand(t *testing.T) {
	r := newRig(t, script(t, `echo >>runs; echo key-$(($(wc -l <runs)))`))
	r.equal(r.state(), "unchecked")
	var calls sync.WaitGroup
	for range 5 {
		calls.Go(func() { _ = must(r.Check(t.Context())) })
	}
	calls.Wait()
	r.equal(r.current(), "key-1")
	r.equal(r.set.options.Secrets.Mask("key-1"), "[masked]")
	r.pass(commandCacheTime)
	r.equal(r.current(), "key-2")
	r.ok(r.Rejected(t.Context(), "key-2"))
	r.equal(r.current(), "key-3")
	r.fails(r.Rejected(t.Context(), "key-3"), protocol.AuthRejected)
}

func TestFailedCommandIsNotQuoted(t *testing.T) {
	for text, cause := range map[string]string{
		"echo " + marker + "; echo " + marker + " >&2; exit 3": "exit status 3",
		"echo " + marker + "; echo user":                       "more than one line",
		"yes " + marker:                                        "longer than 16 KiB",
		"true":                                                 "is empty",
	} {
		r := newRig(t, script(t, text))
		failure := r.fails(r.check(), protocol.AuthValueMissing)
		r.has(failure, cause)
		r.equal(strings.Contains(failure, marker), false)
	}
}

func TestRejectionLastsUntilTheNextTry(t *testing.T) {
	r := newRig(t, Config{Type: APIKey, Env: "KEY"})
	r.ok(r.enter(marker))
	r.fails(r.Rejected(t.Context(), marker), protocol.AuthRejected)
	r.equal(r.state(), "rejected")
	name, secret, err := r.Variable(t.Context())
	r.equal([]any{name, secret, err, r.state()}, []any{"KEY", marker, nil, "ready"})
}

func TestFileStore(t *testing.T) {
	r := newRig(t, Config{Type: APIKey, Store: File})
	r.ok(r.enter(marker))
	r.equal(len(r.vault.items), 0)
	if runtime.GOOS != "windows" {
		r.equal(must(os.Stat(r.basePath()+".json")).Mode().Perm(), "-rw-------")
		r.equal(must(os.Stat(filepath.Dir(r.basePath()))).Mode().Perm(), "-rwx------")
	}
	r.equal(r.another(r.config).set.options.Secrets.Mask(marker), "[masked]")

	options := r.set.options
	options.Agent = "reviewer"
	r.equal(openRig(t, options, r.vault, r.config).state(), "missing")

	r.ok(os.WriteFile(r.basePath()+".json", []byte(`{"format":1,"active":{"entered":"`+marker+`"}}`), 0o600))
	fresh := r.another(r.config)
	r.has(fresh.check(), "--forget")
	r.equal(strings.Contains(fresh.check().Error(), marker), false)
	r.equal(fresh.state(), "unreadable")
	r.ok(fresh.Forget(t.Context()))
	r.equal(fresh.state(), "missing")
}

func TestSharedSetClosesWithItsLastUser(t *testing.T) {
	r := newRig(t, Config{Type: APIKey})
	link := must(r.handoff(t.Context()))
	r.set.open(Options{})
	r.ok(r.set.close(t.Context()))
	r.page(200, "POST", link, "key="+marker)
	r.ok(r.set.close(t.Context()))
	r.has(r.check(), "closed")
	r.set.open(Options{})
	r.equal(r.current(), marker)
	r.page(200, "GET", must(r.handoff(t.Context())), "")
}

func TestSetDoesNotOpenUnlessItCanMask(t *testing.T) {
	if _, err := NewSet().Toolset(Options{}).Open(t.Context()); err == nil || !strings.Contains(err.Error(), "Secrets") {
		t.Fatalf("got %v", err)
	}
}
