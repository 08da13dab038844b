//go:build unix

package mcptools

import (
	"strings"
	"testing"

	"github.com/toolsidecar/toolsidecar/dyntools"
)

func TestAnySpellingFindsItsTool(t *testing.T) {
	owns := []string{"a.b", "c-d", "c.d", "get-sum", "s_status", "status", "write"}
	r := toolNames{"s", owns, assignNames("s", owns, nil)}
	for mention, want := range map[string]string{
		"write": "write", "s_write": "write", "get_sum": "get-sum", "s_get_sum": "get-sum", "s_get-*": "get-sum",
		"a_b": "a.b", "s_a.b": "a.b", "s_a_b_2e7336dc": "a.b", "a_b_2e7336dc": "a.b",
		"s_status": "s_status", "s_s_status": "s_status", "s_*": "s_status", "c_d": "c-d c.d", "wirte": "",
	} {
		if got := strings.Join(r.find(func(name string) bool { return matches(mention, name) }), " "); got != want {
			t.Errorf("%s finds %q, want %q", mention, got, want)
		}
	}
}

func TestGuardNeverFailsOpen(t *testing.T) {
	t.Parallel()
	guard := Settings{Guards: true, Options: []dyntools.Option{dyntools.Approval()}}
	for name, c := range map[string]struct {
		tools   map[string]Settings
		warning string
	}{
		"served name": {map[string]Settings{"s_write_file": guard}, ""},
		"typo":        {map[string]Settings{"s_wirte_file": guard}, `did you mean "write-file"?`},
		"two tables":  {map[string]Settings{"s_write_file": {}, "write-file": guard}, "keep one table"},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFolder(t)
			f.write("list", pageOf("", "write-file", "crash"))
			config := f.program("raw")
			config.Tools, config.Exclude = c.tools, []string{"s_crash"}
			h := newHost(t, config)
			equal(t, h.names(), "s_write-file")
			h.send("s_write-file", `{}`).question()
			equal(t, f.count("called"), 0)
			contains(t, h.warned(), c.warning)
			equal(t, h.warned() == "", c.warning == "")
		})
	}
}
