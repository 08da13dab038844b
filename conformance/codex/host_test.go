//go:build unix

package codex

import (
	"context"
	"fmt"
	"path/filepath"
	"strings"
	"testing"
)

// host runs the example host as its README does.
func (r *rig) host() *child {
	cmd := r.command(context.Background(), "node", must(filepath.Abs("../../examples/host/host.mjs")), "Greet Ada.", "--config", r.path("tools.toml"))
	cmd.Dir = r.work
	cmd.WaitDelay = patience // A host that fails leaves Codex to end by itself, and that shares its stderr.
	return r.start(cmd)
}

// typeAt answers once the host has shown a hint for the nth time.
func (c *child) typeAt(hint string, n int, line string) {
	c.t.Helper()
	eventually(c.t, "the host to show "+hint, func() bool { return strings.Count(c.stderr.String(), hint) >= n })
	_, err := fmt.Fprintln(c.stdin, line)
	c.check(err)
}

func TestExampleHostServesCall(t *testing.T) {
	eachMode(t, func(t *testing.T, r *rig) {
		host := r.host()
		q := r.model.next()
		contains(t, "the prompt", q.messages("user"), "Greet Ada.")
		contains(t, "the instructions", q.messages("developer"), "may wait for a person")
		q = r.model.then(q, r.mode.call("greet", "greet", `{"name":"Ada"}`))
		contains(t, "the result", q.output("greet"), "hello, Ada")
		q = r.model.then(q, r.mode.call("where", "where", `{}`))
		contains(t, "the folder", q.output("where"), "<"+r.work+">")
		if r.mode == plain {
			q = r.model.then(q, direct("mirror", "mirror", `{"n":`+large+`}`))
			contains(t, "the result", q.output("mirror"), large)
		}

		started := host.family()
		q.reply(say("Ada is\u2028greeted.\x1b[2J"))
		if code := host.exitCode(); code != 0 {
			t.Errorf("the exit code is %d, want 0", code)
		}
		if got, want := <-host.lines, "Ada is\u2028greeted.\uFFFD[2J\n"; got != want || len(host.lines) > 0 {
			t.Errorf("the host printed %q and %d more lines, want only %q", got, len(host.lines), want)
		}
		awaitEnd(t, started...)
	})
}

func TestExampleHostAsks(t *testing.T) {
	eachMode(t, func(t *testing.T, r *rig) {
		host := r.host()
		q := r.model.next()
		q.wantDirect("sidecar.deploy")
		for _, step := range []struct {
			callID, tool, arguments string
			answer                  func()
			want                    string
		}{
			{"enter", "deploy", `{"service":"search"}`, func() { host.typeAt("[y/N]", 1, "") }, notApproved},
			{"yes", "deploy", `{"service":"billing"}`, func() { host.typeAt("[y/N]", 2, "y") }, "deployed billing"},
			{"text", "region", `{}`, func() { host.typeAt("Which region?", 1, "eu-north") }, "the region is eu-north"},
			{"form", "scale", `{}`, func() {
				host.typeAt("How large?", 1, `{"replicas":0,"tier":"paid"}`)
				host.typeAt("How large?", 2, `{"replicas":3,"tier":"paid"}`)
			}, `"replicas":3`},
			{"nobody", "deploy", `{"service":"mail"}`, func() { r.check(host.stdin.Close()) }, notApproved},
		} {
			q.reply(direct(step.callID, "sidecar."+step.tool, step.arguments))
			step.answer()
			q = r.model.next()
			contains(t, "the result", q.output(step.callID), step.want)
		}
		q.reply(say("Done."))
		if code := host.exitCode(); code != 0 {
			t.Errorf("the exit code is %d, want 0", code)
		}
		r.wantEffects("billing")
	})
}

func TestExampleHostTakesPipedAnswers(t *testing.T) {
	for name, early := range map[string]bool{"early": true, "late": false} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, plain)
			host := r.host()
			if early {
				host.typeAt("", 0, "y")
				r.check(host.stdin.Close())
			}
			r.model.next().reply(direct("c", "sidecar.deploy", `{"service":"billing"}`))
			if !early {
				host.typeAt("[y/N]", 1, "y")
				r.check(host.stdin.Close())
			}
			r.model.next().reply(say("Done."))
			if code := host.exitCode(); code != 0 || strings.Contains(r.stderr.String()+host.stderr.String(), "another answer") {
				t.Errorf("the exit code is %d, after %s", code, host.stderr.String())
			}
			r.wantEffects("billing")
		})
	}
}

func TestExampleHostReportsBadConfig(t *testing.T) {
	r := newRig(t, plain)
	r.editTools("approval = true", "approve_it = true")
	if code := r.host().exitCode(); code != 1 {
		t.Errorf("the exit code is %d, want 1", code)
	}
	contains(t, "stderr", r.stderr.String(), "approve_it", "toolsidecar ended early")
}
