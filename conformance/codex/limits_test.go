//go:build unix

package codex

import (
	"fmt"
	"io/fs"
	"strings"
	"testing"
)

// What `check` says of each Codex is compared with what that Codex does.
func TestCheckNamesWhatEachCodexLacks(t *testing.T) {
	t.Parallel()
	for _, v := range []release{pinned, older, oldest} {
		t.Run(v.version, func(t *testing.T) {
			r := newRig(t, code).useCodex(v)
			r.withJobs(r.read("tools.toml"))
			report := decode[struct {
				Codex struct {
					Version string
					Tested  bool
					Limits  []string
				}
			}](t, []byte(r.run("toolsidecar", "check", "--json"))).Codex
			if report.Version != v.version || !report.Tested {
				t.Fatalf("the report is %+v", report)
			}
			lacking := 0
			for feature, works := range r.tryFeatures() {
				if named := strings.Contains(strings.Join(report.Limits, "\n"), feature); named == works {
					t.Errorf("%s works: %t, but the limits are %q", feature, works, report.Limits)
				}
				if !works {
					lacking++
				}
			}
			if lacking != len(report.Limits) {
				t.Errorf("%d features are lacking, but the limits are %q", lacking, report.Limits)
			}
		})
	}
}

// tryFeatures reports which features work, each under a word that its limit has.
func (r *rig) tryFeatures() map[string]bool {
	schema := r.generateSchema()
	inSchema := func(file, word string) bool { return strings.Contains(string(must(fs.ReadFile(schema, file))), word) }
	works := map[string]bool{"exec --remote": strings.Contains(r.run("codex", "exec", "--help"), "--remote")}
	works["Audio"] = inSchema("DynamicToolCallResponse.json", "inputAudio")
	works["output_schema"] = inSchema("v2/ThreadStartParams.json", "outputSchema")

	c := r.proxy()
	thread := c.newThread()
	_, q := c.turn(thread)
	q = r.model.then(q, script("call", `text("isError is " + (await tools.broken({})).isError)`))
	works["isError"] = strings.Contains(q.output("call"), "isError is true")
	c.finish(q)

	job := c.startJob(thread, "unit")
	r.release("unit", "all passed")
	c.finish(r.model.next().wantOnce("verdict of unit"))
	c.request("thread/compact/start", object{"threadId": thread})
	c.finish(r.model.next())
	_, q = c.turn(thread)
	works["compaction"] = strings.Contains(q.outputs(), "verdict of unit")
	q = r.model.then(q, direct("status", "sidecar.job_status", fmt.Sprintf(`{"job":%q}`, job)))
	contains(r.t, "the job's status", q.output("status"), "verdict of unit")
	return works
}
