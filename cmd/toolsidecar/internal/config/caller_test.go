package config

import (
	"fmt"
	"strings"
	"testing"
)

func TestCallerRulesAcrossTools(t *testing.T) {
	const only, both = "allowed_callers = ['programmatic']\n", "allowed_callers = ['direct', 'programmatic']\n"
	for text, want := range map[string]string{
		head + only:                            ":4: tools.t.allowed_callers: only a program may call it",
		"programmatic = false\n" + head + only: ":5: tools.t.allowed_callers: only a program may call it",
		"\nprogrammatic = true\n" + head:       ":2: programmatic: programs have no tool to call",
		"programmatic = true\n" + head + only:  "",
		head + both:                            "",
	} {
		c, err := Load(write(t, text))
		if (err == nil) != (want == "") || !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%q: got %v, want %q", text, err, want)
		} else if err == nil {
			open(t, c)
		}
	}
}
