package config

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/toolsidecar/toolsidecar/protocol"
)

const (
	notifyHead = "[[notify]]\n"
	hookHead   = notifyHead + "url = 'https://example.com/hook'\n"
)

func TestNotifyFaults(t *testing.T) {
	for text, want := range map[string]string{
		"[notify]\nurl = 'https://example.com'":   "each with the header [[notify]]",
		"notify = 'https://example.com/hidden'":   ":1: notify: must be a list of tables",
		"notify = ['https://example.com/hidden']": ":1: notify[0]: must be a table",
		notifyHead:                                            ":1: notify[0]: it needs one of command, url",
		hookHead + "command = ['x']":                          ":3: notify[0].command: the table has url already",
		hookHead + "secret = 'hidden'":                        "with secret_env",
		hookHead + "secret_file = 'key'":                      "with secret_env",
		hookHead + "secret_env = 'whsec_hidden'":              ":3: notify[0].secret_env: it must be the name",
		hookHead + "format = 'teams'":                         `:3: notify[0].format: it must be "json" or "slack"`,
		hookHead + "on = ['job', 'questions']":                `"questions"; did you mean "question"?`,
		hookHead + "on = []":                                  "it is empty",
		hookHead + "on = 3":                                   "must be a list of topics",
		hookHead + "events = ['job']":                         `did you mean "on"?`,
		hookHead + "pass_env = ['A']":                         "this key goes with command",
		notifyHead + "url = 'example.com/hidden'":             ":2: notify[0].url: it must be an address",
		notifyHead + "url = 'http://example.com/hidden'":      "allow_http = true",
		notifyHead + "url_env = 'https://example.com/hidden'": "it must be the name of a variable",
		notifyHead + "command = 'curl hidden'":                "must be a list of strings",
		notifyHead + "command = []":                           ":2: notify[0].command: it needs a program",
		notifyHead + "command = ['x']\nformat = 'slack'":      "this key goes with url",
	} {
		_, err := Load(write(t, text))
		if got := fmt.Sprint(err); !strings.Contains(got, want) || strings.Contains(got, "hidden") {
			t.Errorf("%s\ngot  %s\nwant %s", text, got, want)
		}
	}
}

func TestNotifyWarnings(t *testing.T) {
	t.Setenv("GOOD", "whsec_a2V5a2V5a2V5\r\n")
	t.Setenv("BAD", "hidden!")
	for text, want := range map[string]string{
		hookHead:                          "not signed",
		hookHead + "format = 'slack'":     "[]",
		hookHead + "secret_env = 'GOOD'":  "[]",
		hookHead + "secret_env = 'BAD'":   "secret_env: its value is wrong",
		hookHead + "secret_env = 'UNSET'": "UNSET is not set",
		notifyHead + "url_env = 'BAD'":    "url_env: its value is wrong",
		notifyHead + "command = ['./x']":  "notify[0].command: ",
	} {
		got := fmt.Sprint(mustLoad(t, write(t, text)).Warnings())
		if !strings.Contains(got, want) || strings.Contains(got, "hidden") {
			t.Errorf("%s\ngot  %s\nwant %s", text, got, want)
		}
	}
}

func TestATargetsKeyOutlastsItsSecrets(t *testing.T) {
	path := write(t, notifyHead+"url_env = 'HOOK'\nsecret_env = 'SIGNING'\non = 'job'")
	before := mustLoad(t, path).Runtime("").Notify[0]
	t.Setenv("HOOK", "https://example.com/hidden")
	t.Setenv("SIGNING", "whsec_a2V5a2V5a2V5")
	c := mustLoad(t, path)
	after := c.Runtime("").Notify[0]
	if after.Key != before.Key || !slices.Equal(after.On, []protocol.Topic{protocol.TopicJob}) {
		t.Errorf("it was %+v, and is %+v", before, after)
	}
	if !slices.Contains(after.Secrets, os.Getenv("HOOK")) {
		t.Errorf("the address is not among %q", after.Secrets)
	}
	if got := c.withoutNotifySecrets([]string{"HOOK=1", "A=2", "SIGNING=3"}); !slices.Equal(got, []string{"A=2"}) {
		t.Errorf("Codex would get %q", got)
	}
}
