package sqlite_test

import (
	"maps"
	"path/filepath"
	"testing"

	"github.com/toolsidecar/toolsidecar/persist"
)

// A process that knows nothing of Told takes any entry that has a value for a declared tool.
func TestToldToolsAreStoredWithNoValue(t *testing.T) {
	p := launch(t, filepath.Join(t.TempDir(), "state.db"))
	put := persist.Thread{ID: "t", Tools: map[string]string{"a": "1"}, Told: map[string]string{"a": "2", "b": "3"}}
	p.Do(&persist.PutThread{After: put})
	if keys := p.query(`SELECT key FROM threads, json_each(tools) WHERE value != ''`); keys != "a" {
		t.Errorf("these entries have a value: %s", keys)
	}
	got, err := p.store().Thread("t")
	if err != nil || !maps.Equal(got.Tools, put.Tools) || !maps.Equal(got.Told, put.Told) {
		t.Errorf("got %+v and %v", got, err)
	}
}
