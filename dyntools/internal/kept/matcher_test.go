package kept

import (
	"regexp"
	"strings"
	"testing"
)

func FuzzMatcherMissesNothing(f *testing.F) {
	for _, pattern := range []string{`FAIL|panic:`, `(?i)fail`, `^(a|b*)c`, `x?Fail(ed)+`, `(?i)ſ\d`, `(?i)é|\d`} {
		for _, text := range []string{"--- FAIL", "Failed", "c", "S1", "É", "ok"} {
			f.Add(pattern, text)
		}
	}
	f.Fuzz(func(t *testing.T, pattern, text string) {
		matches, _ := regexp.MatchString("(?m)"+pattern, text)
		want := matches || strings.Contains(text, pattern)
		if got := newMatcher(pattern).find([]byte(text)) >= 0; got != want && !strings.Contains(pattern, "\uFFFD") {
			t.Errorf("got %v, want %v", got, want)
		}
	})
}
