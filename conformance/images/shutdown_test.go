//go:build unix

package images

import (
	"strings"
	"testing"
	"time"
)

// It holds on any day: a warning is wanted exactly if the date has come.
func TestCheckWarnsOfAModelPastItsDate(t *testing.T) {
	dates := map[string]string{
		"dall-e-3":               "2026-05-12",
		"gpt-image-1.5":          "2026-12-01",
		"gpt-image-2-2026-04-21": "2027-02-10",
		"gpt-image-2.6-flare":    "9999-12-31",
	}
	for model, date := range dates {
		t.Run(model, func(t *testing.T) {
			m := newMachine(t, "model = '"+model+"'")
			warnings := decode[struct{ Warnings []string }]([]byte(m.run(0, "check", "--json"))).Warnings
			if time.Now().UTC().Format(time.DateOnly) < date {
				m.same(len(warnings), 0)
				return
			}
			m.has(strings.Join(warnings, "\n"), "tools.images.model", model, date, "gpt-image-2.6-flare")
		})
	}
}
