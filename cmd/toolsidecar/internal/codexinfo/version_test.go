package codexinfo

import (
	"strings"
	"testing"
)

func TestVersionsAreJudged(t *testing.T) {
	for _, c := range []struct {
		output, version, note string
		limits                int
	}{
		{"codex-cli 0.177.3\n", "0.177.3", "", 0},
		{"a wrapper's banner 1.2.3\r\ncodex-cli 0.159.3\r\n", "0.159.3", "", 4},
		{"codex-cli 0.142.5", "0.142.5", "", 5},
		{"codex-cli 0.177.0\n", "0.177.0", "not tested", 0},
		{"codex-cli 0.177.3-alpha.2\n", "0.177.3-alpha.2", "not tested", 0},
		{"codex-cli 1.0.0\n", "1.0.0", "not tested", 0},
		{"codex-cli 0.176.9\n", "0.176.9", "limits of 0.159.3", 4},
		{"codex-cli 0.158.0\n", "0.158.0", "limits of 0.142.5", 5},
		{"codex-cli 0.99.0\n", "0.99.0", "may not work at all", 5},
		{"codex-cli 0.0.0\n", "0.0.0", "built from source", 0},
		{"true (GNU coreutils) 9.1.0\n", "", "GNU coreutils", 0},
		{"codex-cli 0.99999999999999999999.0\n", "", "printed", 0},
		{"", "", `printed ""`, 0},
	} {
		got := judge(c.output)
		noteFits := strings.Contains(got.Note, c.note) && (got.Note == "") == (c.note == "")
		if got.Version != c.version || got.Tested != (c.note == "") || !noteFits || len(got.Limits) != c.limits {
			t.Errorf("%q gives %+v", c.output, got)
		}
	}
}

func FuzzJudge(f *testing.F) {
	f.Add("codex-cli 0.159.3-alpha.1\n")
	f.Add("\x1b[2J\xff")
	f.Fuzz(func(t *testing.T, output string) {
		got := judge(output)
		if !strings.Contains(output, got.Version) || got.Tested == (got.Note != "") || len(got.Note) > 2100 {
			t.Errorf("%q gives %+v", output, got)
		}
	})
}
