//go:build unix

package conformance

import (
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/toolsidecar/toolsidecar/conformance/internal/sidecar"
)

// A sample that has a long.toml also holds, for the agent "long", a job whose outcome is owed,
// its kept output, and a program that waits for its second approval.

func longFlags(words ...string) []string {
	return append(words, "--config", "long.toml", "--agent", "long")
}

func (s sample) serveLong() sample {
	var err error
	s.Process, err = sidecar.Start(s.command(longFlags("serve")...))
	check(s.t, err)
	s.t.Cleanup(s.Close)
	return s
}

const asksFor = `{"method":"interaction/requested","params":{"id":"?ID"}}`

func (s sample) storeLongWork() {
	s = s.serveLong()
	s.request("thread/declare", object{"threadId": "t", "cwd": "/usr"})
	const code = `text(await tools.deploy({name: "first"})); text(await tools.deploy({name: "second"}))`
	s.send("program", "item/tool/call", callParams("t", "u", "program", "run", object{"code": code}))
	s.request("interaction/resolve", object{"id": s.until(asksFor)["ID"], "action": "submit"})
	s.until(asksFor)
	s.send("job", "item/tool/call", callParams("t", "u", "job", "suite", nil))
	handle, err := match(`{"job":"?ID"}`, s.until(`{"id":"job","result":{"contentItems":[{"text":"?TEXT"}]}}`)["TEXT"])
	check(s.t, err)
	s.Close()
	s.run("", longFlags("output", handle["ID"], "--follow")...)
}

func TestStoredJobsAndProgramsGoOn(t *testing.T) {
	t.Parallel()
	configs, err := filepath.Glob("testdata/stored/*/long.toml")
	if len(configs) == 0 {
		t.Fatalf("there is no sample (%v)", err)
	}
	for _, config := range configs {
		folder := filepath.Dir(config)
		t.Run(filepath.Base(folder), func(t *testing.T) {
			s := openSample(t, folder, "http://127.0.0.1:1").serveLong()
			s.request("thread/declare", object{"threadId": "t"})
			job := s.until(`{"method":"call/completed","params":{"callId":"job","state":"completed","job":"?ID"}}`)["ID"]
			if log := s.run("", longFlags("output", job)...); !strings.HasSuffix(log, "2999\n3000\nFAIL\n") {
				t.Errorf("the job's output has %d bytes, and lacks its end", len(log))
			}
			s.request("interaction/resolve", object{"id": s.until(asksFor)["ID"], "action": "submit"})
			s.until(`{"method":"call/completed","params":{"result":{"contentItems":[{"text":"deployed first\ndeployed second"}]}}}`)
			if got := effectsIn(t, s.dir); !slices.Equal(got, []string{"second"}) {
				t.Errorf("the effects are %q", got)
			}
		})
	}
}
