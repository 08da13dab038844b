package proxy

import (
	"strings"
	"testing"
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
		got, err := readArguments(strings.Fields(c.args))
		if err != nil || strings.Join(got.overrides, " ") != c.overrides || (got.added() != nil) != c.addsFolder {
			t.Errorf("%q gave %q, %q, %v", c.args, got.overrides, got.added(), err)
		}
	}
	if _, err := readArguments([]string{"--remote=unix://"}); err == nil {
		t.Error("--remote was taken")
	}
}
