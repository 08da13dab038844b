package proxy

import (
	"fmt"
	"strings"
	"testing"

	"github.com/toolsidecar/toolsidecar/rpc/codexargs"
)

func TestArguments(t *testing.T) {
	for _, c := range []struct {
		args, overrides string
		addsFolder      bool
	}{
		{"", "", false},
		{"-m resume", "", false},
		{"resume ID", "", false},
		{"resume -- ID", "", false},
		{"resume --last --all", "", false},
		{"-C/x resume --last", "", false},
		{"resume --last prompt", "", true},
		{"-m x fork -s read-only", "", true},
		{"-c a=1 resume --config=b=2 -cc=3 --enable f --disable=g --strict-config", "-c a=1 --config=b=2 -cc=3 --enable f --disable=g --strict-config", true},
		{"prompt -- -c d=4 --remote", "", false},
	} {
		got := codexargs.Read(strings.Fields(c.args))
		if strings.Join(got.Overrides(), " ") != c.overrides || (folderFlags(got) != nil) != c.addsFolder {
			t.Errorf("%q gave %q, %q", c.args, got.Overrides(), folderFlags(got))
		}
	}
	if _, err := Terminal(t.Context(), TerminalOptions{Args: []string{"--remote=unix://"}}); !strings.Contains(fmt.Sprint(err), "--remote") {
		t.Error("--remote was taken")
	}
}
