//go:build unix

package codex

import (
	"context"
	"io/fs"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"
)

// terminal is `toolsidecar codex` in a tmux server of its own.
type terminal struct {
	*rig
	socket string
	server int
}

func (r *rig) terminal(args ...string) *terminal {
	r.t.Helper()
	need(r.t, "tmux")
	r.terminals++
	u := &terminal{rig: r, socket: r.path("tmux" + strconv.Itoa(r.terminals))}
	// The shell outlives the UI, to show its exit code and hold the screen.
	u.tmux(append([]string{
		"new-session", "-d", "-x", "120", "-y", "50", "-c", r.work,
		"sh", "-c", `toolsidecar codex "$@"; echo "[exit $?]"; read line`, "sh",
	}, args...)...)
	u.server = must(strconv.Atoi(strings.TrimSpace(u.tmux("display-message", "-p", "#{pid}"))))
	r.t.Cleanup(func() {
		if u.server == 0 {
			return
		}
		if r.t.Failed() {
			screen, _ := r.command(context.Background(), "tmux", "-S", u.socket, "capture-pane", "-p").Output()
			r.t.Logf("the screen:\n%s", screen)
		}
		u.crash()
	})
	return u
}

func (u *terminal) tmux(args ...string) string {
	u.t.Helper()
	return u.run("tmux", append([]string{"-S", u.socket, "-f", "/dev/null", "-u"}, args...)...)
}

func (u *terminal) crash() {
	killAll(u.t, family(u.t, u.server))
	u.server = 0
}

// own returns toolsidecar and all that it has started.
func (u *terminal) own() []process {
	return family(u.t, named(u.t, family(u.t, u.server), "toolsidecar").id)
}

func (u *terminal) await(passages ...string) {
	u.t.Helper()
	for _, passage := range passages {
		eventually(u.t, "the screen to show "+passage, func() bool { return strings.Contains(u.tmux("capture-pane", "-p"), passage) })
	}
}

func (u *terminal) press(keys ...string) { u.tmux(append([]string{"send-keys"}, keys...)...) }

// submit pastes, since the UI takes an Enter among fast keys for a line break.
func (u *terminal) submit(text string) {
	u.t.Helper()
	u.tmux("set-buffer", text, ";", "paste-buffer", "-p")
	u.await("› " + text)
	u.press("Enter")
}

func (u *terminal) awaitReady() {
	u.t.Helper()
	u.await("› ", u.work)
}

// terminalAfter starts the UI, and submits a first message once it is ready.
func (r *rig) terminalAfter(message string, args ...string) *terminal {
	r.t.Helper()
	u := r.terminal(args...)
	u.awaitReady()
	u.submit(message)
	return u
}

// askToDeploy returns once the approval is on the screen.
func (u *terminal) askToDeploy(service string) {
	u.t.Helper()
	u.submit("Deploy " + service + ".")
	q := u.model.next()
	q.wantDirect("sidecar.deploy")
	q.reply(direct(service, "sidecar.deploy", `{"service":"`+service+`"}`))
	u.await(`"`+service+`"`, "› 1. Deny", "2. Approve")
}

// pressUntil presses again if need be: for a moment after it draws its first prompt,
// the UI drops keys, and nothing shows when that ends.
func (u *terminal) pressUntil(key string, taken func(screen string) bool) {
	u.t.Helper()
	var pressed time.Time
	eventually(u.t, "the UI to take "+key, func() bool {
		if taken(u.tmux("capture-pane", "-p")) {
			return true
		}
		if time.Since(pressed) > 3*time.Second {
			u.press(key)
			pressed = time.Now()
		}
		return false
	})
}

func (u *terminal) confirm() {
	u.t.Helper()
	u.pressUntil("Enter", func(screen string) bool { return !strings.Contains(screen, "1. Deny") })
}

func (u *terminal) approve() {
	u.t.Helper()
	u.pressUntil("Down", func(screen string) bool { return strings.Contains(screen, "› 2. Approve") })
	u.confirm()
}

func (u *terminal) finish(q *request, text string) {
	u.t.Helper()
	q.reply(say(text))
	u.await(text)
	eventually(u.t, "the turn to end", func() bool { return !strings.Contains(u.tmux("capture-pane", "-p"), "to interrupt") })
}

// sockets lists those in the rig, but for tmux's.
func (r *rig) sockets() (found []string) {
	_ = filepath.WalkDir(r.root, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type() == fs.ModeSocket && filepath.Dir(path) != r.root {
			found = append(found, path)
		}
		return nil // files come and go during the walk
	})
	return found
}

// quit expects exit code 0 and no process left.
func (u *terminal) quit() {
	u.t.Helper()
	started := u.own()
	u.submit("/quit")
	u.await("[exit 0]")
	awaitEnd(u.t, started...)
}

func (r *rig) wantNoSocket() {
	r.t.Helper()
	eventually(r.t, "the sockets to go", func() bool { return len(r.sockets()) == 0 })
}

func TestTerminalActsOnApproval(t *testing.T) {
	eachMode(t, func(t *testing.T, r *rig) {
		u := r.terminal()
		u.awaitReady()
		if len(r.sockets()) == 0 {
			t.Fatal("the relay's socket is not where this test looks for it")
		}
		u.askToDeploy("search")
		u.confirm()
		q := r.model.next()
		contains(t, "the result of Enter alone", q.output("search"), notApproved)
		u.finish(q, "Search stays as it is.")
		r.wantEffects()

		u.askToDeploy("billing")
		u.approve()
		q = r.model.next()
		contains(t, "the result", q.output("billing"), "deployed billing")
		u.finish(q, "Billing is live.")
		u.quit()
		r.wantNoSocket()

		u = r.terminal("resume", "--last")
		u.await("Billing is live.")
		u.awaitReady()
		u.askToDeploy("mail")
		u.approve()
		q = r.model.next()
		contains(t, "the history", q.outputs(), "deployed billing", "deployed mail")
		u.finish(q, "Mail is live.")
		u.quit()
		r.wantNoSocket()
		r.wantEffects("billing", "mail")
	})
}

func TestTerminalResumesApprovalAfterCrash(t *testing.T) {
	eachMode(t, func(t *testing.T, r *rig) {
		u := r.terminal()
		u.awaitReady()
		u.askToDeploy("billing")
		u.crash()

		u = r.terminal("resume", "--last")
		u.await(`"billing"`, "› 1. Deny")
		r.wantEffects()
		u.approve()
		q := r.model.next()
		contains(t, "what the model received", q.outputs(), "deployed billing")
		u.finish(q, "Billing is live.")
		u.quit()
		r.wantEffects("billing")
	})
}

func TestClosedTerminalLeavesOnlyQuestion(t *testing.T) {
	r := newRig(t, code)
	u := r.terminal()
	u.awaitReady()
	u.askToDeploy("billing")
	started := family(t, u.server)
	u.tmux("kill-server")
	awaitEnd(t, started...)
	u.server = 0
	r.wantNoSocket()
	r.inbox(1)
	r.wantEffects()
}

func TestExecAsksThroughTheInbox(t *testing.T) {
	r := newRig(t, plain)
	cmd := r.command(context.Background(), "toolsidecar", "codex", "--ask", "inbox", "exec", "--skip-git-repo-check", "Deploy.")
	cmd.Dir = r.work
	codex := r.start(cmd)
	r.check(codex.stdin.Close())
	r.model.next().reply(direct("c", "sidecar.deploy", `{"service":"billing"}`))
	r.run("toolsidecar", "answer", r.inbox(1)[0].ID)
	q := r.model.next()
	contains(t, "the result", q.output("c"), "deployed billing")
	q.reply(say("Done."))
	if code := codex.exitCode(); code != 0 {
		t.Errorf("the exit code is %d, want 0", code)
	}
}
