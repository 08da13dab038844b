package kept

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/toolsidecar/toolsidecar/persist"
	"github.com/toolsidecar/toolsidecar/persist/sqlite"
)

const testID = "out_test"

func newPlace(t testing.TB, limit int64) Place {
	options := sqlite.Options{Agent: "default", Retention: time.Hour, LockTimeout: time.Minute}
	store, err := sqlite.Open(filepath.Join(t.TempDir(), "state.db"), options)
	must(t, err)
	queue := persist.NewQueue(store, time.Minute)
	t.Cleanup(func() { must(t, queue.Close()) })
	return Place{Store: store, Queue: queue, Limit: limit, Total: 2 << 30}
}

func newTestLog(place Place) *Log {
	return NewLog(place, persist.Output{ID: testID, ThreadID: "thread", Tool: "test"})
}

func openText(t testing.TB, place Place) *Text {
	text, err := Open(place.Store, testID)
	must(t, err)
	t.Cleanup(text.Close)
	return text
}

// stored returns all that can be read of the output now.
func stored(t testing.TB, place Place) string {
	var all strings.Builder
	must(t, openText(t, place).CopyFrom(&all, 0))
	return all.String()
}

// numbered returns the lines "line 1" to "line N".
func numbered(n int) string {
	var text strings.Builder
	for i := range n {
		fmt.Fprintf(&text, "line %d\n", i+1)
	}
	return text.String()
}

func unmasked(text string) string { return text }

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal(t testing.TB, got, want string) {
	t.Helper()
	if got != want {
		t.Errorf("got %.600q, want %.600q", got, want)
	}
}

func contains(t testing.TB, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%.600q lacks %q", text, part)
		}
	}
}
