package procgroup

import (
	"os/exec"
	"sync"
	"time"
)

const (
	// killTimeout bounds the wait for killed processes, which may be stuck in the kernel.
	killTimeout = 250 * time.Millisecond
	// slowestPoll is the longest pause between two checks of whether a group is empty. That must
	// be polled, since the members are not children of this process.
	slowestPoll = 20 * time.Millisecond
)

// Process is the leader of a group. Its methods are safe for concurrent use.
type Process struct {
	keeper *Keeper
	cmd    *exec.Cmd
	group  *group
	done   chan struct{}
	err    error // set before done is closed

	mu sync.Mutex // also guards the group
	// holds counts the running leader and each stop under way. When it reaches 0, the reaper
	// forgets the group, which may then outlive this process.
	holds int
	gone  bool // the group was seen to end, or was killed
}

// Done is closed when the leader has ended.
func (p *Process) Done() <-chan struct{} { return p.done }

// Wait returns the result of cmd.Wait. It may be repeated.
func (p *Process) Wait() error {
	<-p.done
	return p.err
}

// Stop sends SIGTERM to the group, and SIGKILL to what is left of it after
// grace. It returns when the leader has ended and the group is empty. Called
// right after the leader's own exit, it stops what that left behind.
func (p *Process) Stop(grace time.Duration) {
	if p.hold() {
		defer p.release()
	}
	p.unlessGone(p.group.terminate)
	p.awaitEmpty(grace)
	p.Kill()
}

// Kill is [Process.Stop] with no SIGTERM and no grace. It cuts short a Stop that
// is under way.
func (p *Process) Kill() {
	p.kill()
	<-p.done
	p.awaitEmpty(killTimeout)
	p.mu.Lock()
	defer p.mu.Unlock()
	p.gone = true
}

func (p *Process) kill() {
	p.unlessGone(p.group.kill)
	_ = p.cmd.Process.Kill() // it may have moved to another group, or ended
}

func (p *Process) unlessGone(act func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if !p.gone {
		act()
	}
}

func (p *Process) await() {
	p.err = p.cmd.Wait()
	p.unlessGone(p.group.leaderEnded)
	p.release()
	close(p.done)
}

func (p *Process) awaitEmpty(limit time.Duration) {
	deadline := time.NewTimer(limit)
	defer deadline.Stop()
	select {
	case <-p.done:
	case <-deadline.C:
		return
	}
	for pause := time.Millisecond; p.runs(); pause = min(2*pause, slowestPoll) {
		select {
		case <-time.After(pause):
		case <-deadline.C:
			return
		}
	}
}

func (p *Process) runs() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.gone = p.gone || !p.group.runs()
	return !p.gone
}

// hold keeps the group known to the reaper until release is called. It returns false if the
// reaper has already forgotten the group.
func (p *Process) hold() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.holds == 0 {
		return false
	}
	p.holds++
	return true
}

func (p *Process) release() {
	p.mu.Lock()
	p.holds--
	last := p.holds == 0
	p.mu.Unlock()
	if last {
		p.keeper.forget(p)
	}
}
