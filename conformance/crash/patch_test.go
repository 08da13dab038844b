//go:build unix

package crash

import (
	"cmp"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	jsonv2 "github.com/go-json-experiment/json"
)

// patch replaces the one occurrence of anchor in a file of the product. With no
// anchor it adds the file.
type patch struct{ file, anchor, text string }

// crashPointSource dies at the commit that CRASH_AT names, as in "before 3".
// Before a commit it first stalls, as on a slow disk, so that whatever fails to
// wait for the commit has time to show.
const crashPointSource = `package persist

import (
	"fmt"
	"os"
	"syscall"
	"time"
)

func (tx *Tx) crashPoint(side string) {
	if os.Getenv("CRASH_AT") != fmt.Sprint(side, " ", tx.store.Commits()+1) {
		return
	}
	if side == "before" {
		time.Sleep(40 * time.Millisecond)
	}
	_ = syscall.Kill(os.Getpid(), syscall.SIGKILL)
	time.Sleep(time.Hour)
}
`

func crashPoints() []patch {
	const commit = `_, err = tx.exec("COMMIT")`
	return []patch{
		{file: "persist/crashpoint.go", text: crashPointSource},
		{"persist/tx.go", commit, `tx.crashPoint("before"); ` + commit + `; tx.crashPoint("after")`},
	}
}

// hastySource wraps the two methods that mutations renames.
const hastySource = `package persist

import (
	"os"

	"github.com/toolsidecar/toolsidecar/protocol"
)

func mutated(name string) bool { return os.Getenv("MUTATION") == name }

var hasty bool // the writer is to report this operation at once

func (tx *Tx) Answer(a Asked, answer protocol.Answer) error {
	hasty = mutated("answer")
	return tx.patientAnswer(a, answer)
}

func (tx *Tx) Ask(call Call, i Interaction) ([]protocol.Settled, error) {
	hasty = mutated("question")
	return tx.patientAsk(call, i)
}
`

// mutations each act on a commit without waiting for it, or drop a part of the
// rule for repeats. They share one build, in which MUTATION picks one.
func mutations() []patch {
	const started, unwritten = "case err := <-committed:", "if !tx.batch.locked {"
	return []patch{
		{file: "dyntools/hasty.go", text: `package dyntools; import "os"; func hasty() (c chan int) {
			if os.Getenv("MUTATION") == "start" { c = make(chan int); close(c) }; return c }`},
		{"dyntools/journal.go", started, "case <-hasty(): return nil\n" + started},
		{file: "persist/hasty.go", text: hastySource},
		{"persist/interaction.go", "func (tx *Tx) Answer(", "func (tx *Tx) patientAnswer("},
		{"persist/interaction.go", "func (tx *Tx) Ask(", "func (tx *Tx) patientAsk("},
		{"persist/repeat.go", "return !call.ReadOnly", `return !call.ReadOnly && !(mutated("repeat") && r.Tool == "set")`},
		{"persist/repeat.go", "!outdated {", `!outdated || mutated("outdated") {`},
		{"persist/writer.go", unwritten, "early := hasty && reported == ran-1; hasty = false; if early || !tx.batch.locked {"},
	}
}

// build returns the path of a patched toolsidecar. The checkout is not touched.
func build(t *testing.T, patches []patch) string {
	t.Helper()
	root, err := filepath.Abs("../..")
	must(t, err)
	dir := t.TempDir()
	var overlay struct{ Replace map[string]string }
	overlay.Replace = map[string]string{}
	for i, p := range patches {
		original, patched := filepath.Join(root, p.file), filepath.Join(dir, strconv.Itoa(i)+".go")
		must(t, os.WriteFile(patched, []byte(p.apply(t, cmp.Or(overlay.Replace[original], original))), 0o600))
		overlay.Replace[original] = patched
	}
	encoded, err := jsonv2.Marshal(overlay)
	must(t, err)
	list, binary := filepath.Join(dir, "overlay.json"), filepath.Join(dir, "toolsidecar")
	must(t, os.WriteFile(list, encoded, 0o600))
	cmd := exec.Command("go", "build", "-buildvcs=false", "-ldflags=-s -w", "-overlay", list, "-o", binary, "./cmd/toolsidecar")
	cmd.Dir = root
	if output, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("building the patched program: %v\n%s", err, output)
	}
	return binary
}

func (p patch) apply(t *testing.T, path string) string {
	t.Helper()
	if p.anchor == "" {
		return p.text
	}
	source, err := os.ReadFile(path)
	must(t, err)
	if n := strings.Count(string(source), p.anchor); n != 1 {
		t.Fatalf("%s has %q %d times, not once: move the patch to where that code went", p.file, p.anchor, n)
	}
	return strings.Replace(string(source), p.anchor, p.text, 1)
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
