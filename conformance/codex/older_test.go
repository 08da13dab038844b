//go:build unix

package codex

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// release is a version of Codex that conformance/peers installs.
type release struct {
	version string
	// npmPackage is its folder in node_modules.
	npmPackage string
	// codeModel and codeSettings are the model and the settings that turn its code mode on.
	codeModel, codeSettings string
}

var (
	pinned = release{version: "0.177.3", npmPackage: "@openai/codex", codeModel: string(code)}
	older  = release{version: "0.159.3", npmPackage: "codex-0.159", codeModel: "gpt-6.1-sol"}
	oldest = release{
		version:      "0.142.5",
		npmPackage:   "codex-0.142",
		codeModel:    string(plain),
		codeSettings: "features.code_mode = true\nfeatures.code_mode_only = true\n",
	}
)

// useCodex makes a release the rig's Codex, and resets Codex's config.
func (r *rig) useCodex(v release) *rig {
	r.t.Helper()
	program := need(r.t, must(filepath.Abs(filepath.Join("../peers/node_modules", v.npmPackage, "bin/codex.js"))))
	r.check(os.RemoveAll(r.path("bin/codex")))
	r.check(os.Symlink(program, r.path("bin/codex")))
	r.codex = v
	r.configureCodex("")
	return r
}

// eachCodex runs a test in both modes, and with the oldest Codex.
func eachCodex(t *testing.T, test func(t *testing.T, r *rig)) {
	eachMode(t, test)
	t.Run(oldest.version, func(t *testing.T) { test(t, newRig(t, plain).useCodex(oldest)) })
}

// eachOlderCodex runs a test with each older Codex, in both modes.
func eachOlderCodex(t *testing.T, test func(t *testing.T, r *rig)) {
	t.Parallel()
	for _, v := range []release{older, oldest} {
		t.Run(v.version, func(t *testing.T) {
			eachMode(t, func(t *testing.T, r *rig) { test(t, r.useCodex(v)) })
		})
	}
}

func TestOlderCodexCallsToolsBehindAnApproval(t *testing.T) {
	eachOlderCodex(t, func(t *testing.T, r *rig) {
		c := r.proxy()
		thread := c.newThread()
		_, q := c.turn(thread)
		contains(t, "Codex's record of the thread", r.history(), `"cli_version":"`+r.codex.version+`"`)
		if _, shown := q.direct()["greet"]; shown != (r.mode == plain) {
			t.Fatalf("greet is a direct tool: %t, so Codex is not in the mode that the test is for", shown)
		}
		q = r.model.then(q, r.mode.call("greeting", "greet", `{"name":"Ada"}`))
		contains(t, "the result", q.output("greeting"), "hello, Ada")
		q = r.model.then(q, r.mode.call("failure", "broken", `{}`))
		contains(t, "the failure", q.output("failure"), "the disk is full")
		q = r.model.then(q, r.mode.call("value", "mirror", `{"n":4711}`))
		contains(t, "the structured result", q.output("value"), "4711")

		q.wantDirect("sidecar.deploy")
		for _, step := range []struct{ answer, result string }{{"Deny", notApproved}, {"Approve", "deployed billing"}} {
			q.reply(direct(step.answer, "sidecar.deploy", `{"service":"billing"}`))
			prompt := c.await(methodUserInput, thread, "deploy", "billing")
			r.wantEffects()
			c.answer(prompt, step.answer)
			q = r.model.next()
			contains(t, "the result", q.output(step.answer), step.result)
		}
		c.finish(q)
		c.quit()
		r.wantEffects("billing")
	})
}

func TestOlderCodexKeepsAnApprovalThroughACrash(t *testing.T) {
	eachOlderCodex(t, func(_ *testing.T, r *rig) {
		c, thread, prompt := r.resumeAsked()
		r.wantEffects()
		r.wantDeployedOnApproval(c, thread, prompt)
	})
}

// Codex 0.142.5 refuses a whole result, or a late outcome, that holds a sound.
func TestOldestCodexGetsAResultWithoutItsSound(t *testing.T) {
	r := newRig(t, plain).useCodex(oldest)
	r.serveMedia()
	r.write("tools.toml", "[tools.media]\ntype = 'mcp'\ncommand = ['node', './media.mjs']\napproval = true\n")
	wantPictureAndNote := func(q *request, n int) {
		t.Helper()
		for _, passage := range []string{`"input_image"`, "audio is left out"} {
			if got := strings.Count(q.body, passage); got != n {
				t.Fatalf("the model has %s %d times, want %d:\n%s", passage, got, n, q.outputs())
			}
		}
	}
	c := r.proxy()
	thread := c.newThread()
	_, q := c.turn(thread)
	q.reply(direct("now", "sidecar.media_play", `{}`))
	c.answer(c.await(methodUserInput, "media_play"), "Approve")
	q = r.model.next()
	wantPictureAndNote(q, 1)

	q.reply(direct("late", "sidecar.media_play", `{}`))
	c.await(methodUserInput, "media_play")
	c.crash()
	c = r.proxy()
	c.resume(thread)
	c.answer(c.await(methodUserInput, "media_play"), "Approve")
	wantPictureAndNote(r.model.next(), 2)
}
