package connections

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/toolsidecar/toolsidecar/protocol"
)

func TestKeyringHoldsALongKey(t *testing.T) {
	r := newRig(t, Config{Type: APIKey})
	long := strings.Repeat(marker, MaxKeyBytes/len(marker))
	r.ok(r.enter(long))
	r.equal(r.another(r.config).current(), long)
	for _, path := range must(filepath.Glob(r.basePath() + "*")) {
		r.equal(strings.Contains(string(must(os.ReadFile(path))), marker), false)
	}
	r.ok(r.enter(marker))
	r.equal(len(r.vault.items), 1)
	r.ok(r.Forget(t.Context()))
	r.equal(len(r.vault.items), 0)
}

func TestNoKeyringPointsToTheFileStore(t *testing.T) {
	const hint = `secret_store = "file"`
	r := newRig(t, Config{Type: APIKey})
	r.vault.failing("reach")
	r.has(r.fails(r.check(), protocol.AuthValueMissing), hint)
	r.has(recoveryOf(r.check()).ConnectionInstructions, "would fail for now. Tell the person to set "+hint)
	r.has(r.enter(marker), hint)
	r.vault.failing("get") // a bus, but no keyring on it
	_, err := r.handoff(t.Context())
	r.has(err, hint)
}

func TestFailedWriteKeepsTheOldKey(t *testing.T) {
	r := newRig(t, Config{Type: APIKey})
	r.ok(r.enter(marker))
	sets := 0
	r.vault.fault = func(operation string) error {
		if operation == "set" {
			if sets++; sets == 2 {
				return errors.New("it is full")
			}
		}
		return nil
	}
	r.has(r.enter(strings.Repeat("k", 3*itemBytes)), "it is full")
	r.equal(r.another(r.config).current(), marker)
	r.equal(len(r.vault.items), 1)
}

func TestReadThatAWriteOvertakes(t *testing.T) {
	for _, fault := range []error{nil, errors.New("no such object")} {
		r := newRig(t, Config{Type: APIKey})
		r.ok(r.enter("first"))
		r.vault.fault = func(operation string) error {
			if operation != "get" {
				return nil
			}
			r.vault.fault = nil
			return errors.Join(r.enter("second"), fault)
		}
		r.equal(r.another(r.config).current(), "second")
	}
}

func TestLockedIsNotMissing(t *testing.T) {
	r := newRig(t, Config{Type: APIKey})
	r.ok(r.enter(marker))
	r.vault.failing("get")
	r.equal(r.another(r.config).state(), "unreadable")
	r.vault.fault = nil
	clear(r.vault.items) // as a person may, in the keyring's own program
	r.equal(r.another(r.config).state(), "missing")
}
