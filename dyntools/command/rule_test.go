package command

import (
	"fmt"
	"strings"
	"testing"
)

func TestReadVerdict(t *testing.T) {
	for printed, want := range map[string]string{
		"allow":                            "allow//false",
		`"ask"`:                            "ask//false",
		"Deny: too many":                   "deny/too many/false",
		"deny\r\nallow is for staging":     "deny/allow is for staging/false",
		"abstain":                          "//false",
		`{"verdict":"ask","reason":"why"}`: "ask/why/false",
		`{"decision":"allow"}`:             "allow//false",
		`{"then":"allow","more":1}`:        "allow//false",

		"":                                     "//true",
		"allowed":                              "//true",
		"checking\nallow":                      "//true",
		"allow\ndeny: too many":                "//true",
		"abstain\nask":                         "//true",
		`{}`:                                   "//true",
		`{"verdict":"allow","then":"deny"}`:    "//true",
		`{"verdict":"deny","verdict":"allow"}`: "//true",
		`{"then":"allow","decision":"deny"}`:   "//true",
		`{"verdict":"allow"} deny`:             "//true",
	} {
		verdict, reason, err := readVerdict(printed)
		if got := fmt.Sprintf("%s/%s/%t", verdict, reason, err != nil); got != want {
			t.Errorf("%q: got %s, want %s", printed, got, want)
		}
	}
}

func FuzzReadVerdict(f *testing.F) {
	f.Add("allow: fine\nask")
	f.Add(`{"then":"allow"}`)
	f.Fuzz(func(t *testing.T, printed string) {
		verdict, _, err := readVerdict(printed)
		said := strings.Contains(strings.ToLower(printed), string(verdict)) || strings.Contains(printed, `\u`)
		if !said || err != nil && verdict != "" {
			t.Errorf("got %q, %v", verdict, err)
		}
	})
}
