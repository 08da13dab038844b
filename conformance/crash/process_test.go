//go:build unix

package crash

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"os/exec"
	"slices"
	"syscall"
	"time"

	jsonv2 "github.com/go-json-experiment/json"

	"github.com/toolsidecar/toolsidecar/protocol"
)

// programs are the product, and its copy with crash points.
type programs struct{ plain, mortal string }

// fate is how a process is to die. The zero fate lets it live.
type fate struct {
	// side is "before" or "after" for a death at that commit.
	side   string
	commit int
	// A random kill comes delay after so many lines of output. Counting lines
	// keeps the kills among the work on a slow machine.
	random bool
	lines  int
	delay  time.Duration
	// ending, if set, takes the place of the random kill.
	ending ending
}

func (f fate) crashAt() string { return fmt.Sprint(f.side, " ", f.commit) }

// ending is a gentle way to end a process.
type ending string

const (
	bySignal     ending = "SIGTERM"
	byEndOfInput ending = "the end of stdin"
	byShutdown   ending = "shutdown"
)

// process is one toolsidecar serve. It is dead only when the host has read all
// that it wrote.
type process struct {
	name    string
	cmd     *exec.Cmd
	stdin   io.WriteCloser
	fate    fate
	lines   int
	pending map[int]request
	lastID  int
	threads map[*thread]bool // that it has been told of
	closed  bool             // It has been told to end.
	started time.Time
	exited  chan struct{}
	dead    bool
	killed  bool
}

type request struct {
	thread *thread
	// then gets the reply, or nil if the process died first.
	then func(*message)
}

type message struct {
	ID     int             `json:"id"`
	Method string          `json:"method"`
	Params json.RawMessage `json:"params"`
	Result json.RawMessage `json:"result"`
	Error  *struct {
		Message string `json:"message"`
		Data    struct {
			Kind string `json:"kind"`
		} `json:"data"`
	} `json:"error"`
}

// kind is that of the error, or "".
func (m *message) kind() string {
	if m.Error == nil {
		return ""
	}
	return m.Error.Data.Kind
}

func decode[T any](h *host, text []byte) (value T) {
	if err := jsonv2.Unmarshal(text, &value); err != nil {
		h.t.Fatalf("%v in %q", err, text)
	}
	return value
}

func encode(h *host, value any) []byte {
	text, err := jsonv2.Marshal(value, jsonv2.Deterministic(true))
	must(h.t, err)
	return text
}

// turnedAway reports whether a reply only says that the process is ending, as it was told to.
func (p *process) turnedAway(m *message) bool {
	return m != nil && p.closed && (m.kind() == "fenced" || m.kind() == "detached")
}

// mayTakeDeadForLive reports whether p was there to see the lingering lock of a thread's last process.
func (p *process) mayTakeDeadForLive(th *thread) bool {
	return p.started.Before(th.lastDeath) && time.Since(th.lastDeath) < lingering
}

// listening returns the live processes that have not been told to end.
func (h *host) listening() []*process {
	return slices.DeleteFunc(slices.Clone(h.live), func(p *process) bool { return p.closed })
}

func (h *host) command(binary, name string, args ...string) *exec.Cmd {
	cmd := exec.Command(binary, append([]string{name, "--config", "config.toml", "--state", stateFile}, args...)...)
	cmd.Dir = h.dir
	cmd.Env = append(cmd.Environ(), "HOME="+h.dir, "TMPDIR="+h.dir)
	return cmd
}

func (h *host) start(f fate) *process {
	p := &process{
		name: h.newName("p"), fate: f, started: time.Now(), exited: make(chan struct{}),
		pending: map[int]request{}, threads: map[*thread]bool{},
	}
	p.cmd = h.command(h.programs.plain, "serve")
	if f.side != "" {
		p.cmd = h.command(h.programs.mortal, "serve")
		p.cmd.Env = append(p.cmd.Env, "CRASH_AT="+f.crashAt())
	}
	p.cmd.Env = append(p.cmd.Env, "PROCESS="+p.name)
	p.cmd.Stderr = h.stderr
	stdout, err := p.cmd.StdoutPipe()
	must(h.t, err)
	p.stdin, err = p.cmd.StdinPipe()
	must(h.t, err)
	must(h.t, p.cmd.Start())
	h.live = append(h.live, p)
	h.workers.Go(func() { h.read(p, stdout) })
	h.doom(p)
	return p
}

func (h *host) read(p *process, stdout io.Reader) {
	for lines := bufio.NewReader(stdout); ; {
		line, err := lines.ReadBytes('\n')
		if err != nil { // a line that was cut off was never heard
			break
		}
		h.post(func() { h.receive(p, line) })
	}
	_ = p.cmd.Wait()
	close(p.exited)
	h.post(func() { h.bury(p) })
}

// doom sets off a random kill that is due.
func (h *host) doom(p *process) {
	if p.fate.random && p.lines == p.fate.lines {
		h.workers.Go(func() {
			time.Sleep(p.fate.delay)
			if p.fate.ending == "" {
				_ = p.cmd.Process.Kill()
			} else {
				h.post(func() { h.end(p) })
			}
		})
	}
}

// end tells a process to end. Each command that it runs itself ends soon, or waits on a person.
func (h *host) end(p *process) {
	if p.closed || p.dead {
		return
	}
	p.closed = true
	h.count("ends by " + string(p.fate.ending))
	switch p.fate.ending {
	case bySignal:
		_ = p.cmd.Process.Signal(syscall.SIGTERM)
	case byShutdown:
		h.shutDown(p)
		_ = p.stdin.Close()
	default:
		_ = p.stdin.Close()
	}
}

func (h *host) send(p *process, th *thread, method string, params any, then func(*message)) {
	p.lastID++
	line, err := jsonv2.Marshal(map[string]any{"id": p.lastID, "method": method, "params": params}, jsonv2.Deterministic(true))
	must(h.t, err)
	p.pending[p.lastID] = request{th, then}
	if th != nil {
		p.threads[th] = true
		th.note("%s <- %s", p.name, line)
	}
	_, _ = p.stdin.Write(append(line, '\n')) // it may have died, which bury sees to
}

func (h *host) notify(p *process, th *thread, method string, params any) {
	line, err := jsonv2.Marshal(map[string]any{"method": method, "params": params}, jsonv2.Deterministic(true))
	must(h.t, err)
	th.note("%s <- %s", p.name, line)
	_, _ = p.stdin.Write(append(line, '\n')) // as in send
}

func (h *host) receive(p *process, line []byte) {
	p.lines++
	h.doom(p)
	m := decode[message](h, line)
	if m.Method != "" {
		about := decode[struct {
			ThreadID string `json:"threadId"`
		}](h, m.Params)
		h.threads[about.ThreadID].note("%s -> %s", p.name, line[:len(line)-1])
	}
	switch r, asked := p.pending[m.ID]; {
	case m.Method == "interaction/requested":
		h.announced(decode[protocol.Interaction](h, m.Params))
	case m.Method == "call/completed":
		completed := decode[protocol.Completed](h, m.Params)
		h.count("outcomes by call/completed")
		if completed.Tool == "set" {
			h.hearNotice(completed)
			return
		}
		j := h.taskOf(completed.Arguments)
		if e := j.thread.errand; e != nil {
			h.hearOfErrand(e, p, completed)
		}
		h.hear(j, p, completed.Result)
	case m.Method != "":
	case !asked:
		h.fail(orderly, nil, "%s replied to no request: %s", p.name, line)
	default:
		delete(p.pending, m.ID)
		r.thread.note("%s -> %s", p.name, line[:len(line)-1])
		r.then(&m)
	}
}

func (h *host) bury(p *process) {
	p.dead = true
	h.live = slices.DeleteFunc(h.live, func(other *process) bool { return other == p })
	h.progress()
	switch status := p.cmd.ProcessState.Sys().(syscall.WaitStatus); {
	case status.Signal() == syscall.SIGKILL && p.fate != (fate{}):
		p.killed = true
		h.countKill(p.fate)
	case p.closed && p.fate.ending == bySignal && (status == 0 || status.ExitStatus() == 128+int(syscall.SIGTERM)):
		// It need not have read all of its requests.
	case !p.closed || status != 0 || len(p.pending) > 0:
		var waiting *thread
		for _, r := range p.pending {
			waiting = r.thread
		}
		h.fail(orderly, waiting, "%s ended (%v) with %d requests open", p.name, p.cmd.ProcessState, len(p.pending))
	}
	for th := range p.threads {
		th.note("%s is dead: %+v", p.name, p.fate)
		th.lastDeath = time.Now()
		for _, j := range th.tasks {
			// A process that is ending cuts off a program's call, and may still finish the program.
			heardWhole := j.heardFrom == p && (j.parent == nil || !p.closed)
			j.cut = j.cut || (p.killed || p.fate.ending != "") && !heardWhole && !j.parked()
		}
	}
	for _, r := range p.pending {
		r.then(nil)
	}
	h.readLedger()
}

func (h *host) countKill(f fate) {
	h.kills++
	if f.random {
		h.count("kills at a random moment")
	} else {
		h.count("kills " + f.side + " a commit")
	}
	if len(h.live) > 0 {
		h.count("kills with a second process on the file")
	}
	if h.kills%50 == 0 {
		h.checkIntegrity()
		h.progress() // The host has heard nothing meanwhile.
	}
}

// retire ends the live processes' input, and waits for them to exit.
func (h *host) retire() {
	for _, p := range h.live {
		p.closed = true
		_ = p.stdin.Close()
	}
	h.until(func() bool { return len(h.live) == 0 }, nil)
}
