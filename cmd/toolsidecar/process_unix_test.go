//go:build unix

package main

import (
	"bufio"
	"errors"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/creack/pty"
)

const benchConfig = `builtins = ["echo", "ask_user"]
[tools.deploy]
type = "command"
command = ["touch", "deployed"]
approval = true
args.note = { type = "string", optional = true }
[tools.form]
type = "command"
asks = true
command = ["sh", "-c", '"$TOOLSIDECAR" ask Details --schema "$1"', "sh", '''
{"type": "object", "required": ["name", "count"], "properties": {"name": {"type": "string"},
"count": {"type": "integer", "minimum": 1}, "loud": {"type": "boolean"}, "zone": {"enum": ["eu", "us"], "default": "eu"}}}''']
[tools.twice]
type = "command"
asks = true
command = ["sh", "-c", 'a=$("$TOOLSIDECAR" ask First); b=$("$TOOLSIDECAR" ask Second); echo "got $a,$b."']
[tools.hang]
type = "command"
command = ["sh", "-c", '"$TOOLSIDECAR" progress started; exec sleep 600']
[tools.password]
type = "command"
command = ["sh", "-c", 'read -r word </dev/tty']
timeout = "10s"
[tools.pipe]
type = "command"
command = ["sh", "-c", 'kill -PIPE $$; echo survived']
`

// bench is a folder with a config and a state, in which commands run.
type bench struct {
	*testing.T
	dir string
}

func newBench(t *testing.T) bench {
	t.Parallel()
	b := bench{t, t.TempDir()}
	b.must(os.WriteFile(filepath.Join(b.dir, "c.toml"), []byte(benchConfig), 0o600))
	return b
}

func (b bench) must(err error) {
	b.Helper()
	if err != nil {
		b.Fatal(err)
	}
}

func (b bench) command(args ...string) *exec.Cmd {
	cmd := exec.CommandContext(b.Context(), "toolsidecar", args...)
	cmd.Dir, cmd.Env = b.dir, append(append(os.Environ(), sandbox(b.dir)...), "TOOLSIDECAR_CONFIG=c.toml")
	return cmd
}

// says runs a command to its end, and checks that it prints want.
func (b bench) says(want string, args ...string) string {
	b.Helper()
	out, err := b.command(args...).CombinedOutput()
	if err != nil || !strings.Contains(string(out), want) {
		b.Fatalf("%v: %v; no %q in:\n%s", args, err, want, out)
	}
	return string(out)
}

func (b bench) oldestQuestion() string {
	b.Helper()
	return strings.Fields(b.says("thread", "inbox"))[0]
}

func (b bench) deployed() bool {
	_, err := os.Stat(filepath.Join(b.dir, "deployed"))
	return err == nil
}

// process is a running command whose output is read as it comes.
type process struct {
	bench
	cmd     *exec.Cmd
	in, out *os.File
	chunks  chan string
	seen    string
	matched int
}

func (b bench) onTerminal(args ...string) *process {
	b.Helper()
	cmd := b.command(args...)
	terminal, err := pty.Start(cmd)
	b.must(err)
	return b.watch(cmd, terminal, terminal)
}

func (b bench) onPipes(args ...string) *process {
	b.Helper()
	cmd := b.command(args...)
	stdin, in, err := os.Pipe()
	b.must(err)
	out, stdout, err := os.Pipe()
	b.must(err)
	cmd.Stdin, cmd.Stdout = stdin, stdout
	b.must(errors.Join(cmd.Start(), stdin.Close(), stdout.Close()))
	return b.watch(cmd, in, out)
}

func (b bench) watch(cmd *exec.Cmd, in, out *os.File) *process {
	p := &process{bench: b, cmd: cmd, in: in, out: out, chunks: make(chan string, 4096)}
	b.Cleanup(func() { _, _, _ = cmd.Wait(), in.Close(), out.Close() })
	go func() {
		defer close(p.chunks)
		buffer := make([]byte, 4096)
		for n, err := out.Read(buffer); err == nil; n, err = out.Read(buffer) {
			p.chunks <- string(buffer[:n])
		}
	}()
	return p
}

// expect waits for text that comes after what was expected before.
func (p *process) expect(text string) *process {
	p.Helper()
	for deadline := time.After(patience); !strings.Contains(p.seen[p.matched:], text); {
		select {
		case chunk, open := <-p.chunks:
			if p.seen += chunk; !open {
				p.Fatalf("ended with no %q in:\n%s", text, p.seen)
			}
		case <-deadline:
			p.Fatalf("no %q in:\n%s", text, p.seen)
		}
	}
	p.matched += strings.Index(p.seen[p.matched:], text) + len(text)
	return p
}

func (p *process) send(keys string) *process {
	p.Helper()
	_, err := io.WriteString(p.in, keys)
	p.must(err)
	return p
}

func (p *process) exits(want int) {
	p.Helper()
	defer time.AfterFunc(patience, func() { _ = p.cmd.Process.Kill() }).Stop()
	if err := p.cmd.Wait(); p.cmd.ProcessState.ExitCode() != want {
		p.Fatalf("ended with %v, want %d; after:\n%s", err, want, p.seen)
	}
}

func TestDoorsEndCleanly(t *testing.T) {
	endings := map[string]func(*process) error{
		"SIGTERM":       func(p *process) error { return p.cmd.Process.Signal(syscall.SIGTERM) },
		"SIGINT":        func(p *process) error { return p.cmd.Process.Signal(syscall.SIGINT) },
		"closed stdout": func(p *process) error { return p.out.Close() },
	}
	if !signal.Ignored(syscall.SIGHUP) {
		endings["SIGHUP"] = func(p *process) error { return p.cmd.Process.Signal(syscall.SIGHUP) }
	}
	for name, end := range endings {
		t.Run("serve/"+name, func(t *testing.T) {
			b := newBench(t)
			p := b.onPipes("serve").send(callLine(1, "deploy", "{}")).expect("interaction/requested")
			b.must(end(p.send(callLine(2, "hang", "{}")).expect("started")))
			p.exits(0)
			b.says("(detached)", "inbox")
			b.says("hang", "log", "--call-state", "unknown")
		})
		t.Run("proxy/"+name, func(t *testing.T) {
			b := newBench(t)
			p := b.onPipes("proxy", "--", "sh", "-c", "cat; exit 7").send(`{"method":"ping"}` + "\n").expect("ping")
			b.must(end(p))
			p.exits(7)
		})
	}
}

func TestCommandsDoNotInheritAnIgnoredSIGPIPE(t *testing.T) {
	newBench(t).onPipes("serve").send(callLine(1, "pipe", "{}")).expect(`"success":false`)
}

func TestACallThatIsToldToEndKeepsItsQuestion(t *testing.T) {
	endings := map[string]func(*process) error{"SIGTERM": func(p *process) error { return p.cmd.Process.Signal(syscall.SIGTERM) }}
	if !signal.Ignored(syscall.SIGHUP) {
		endings["SIGHUP"] = func(p *process) error { return p.cmd.Process.Signal(syscall.SIGHUP) }
	}
	for name, end := range endings {
		t.Run(name, func(t *testing.T) {
			b := newBench(t)
			p := b.onTerminal("call", "deploy", "--call-id", "c").expect("Folder:")
			b.must(end(p))
			p.expect("--call-id c").exits(1)
			b.says("(detached)", "inbox")
			b.says("", "answer", b.oldestQuestion())
			if b.says("", "call", "deploy", "--call-id", "c"); !b.deployed() {
				t.Error("the call did not go on")
			}
		})
	}
}

func TestAClosedTerminalDismissesNothing(t *testing.T) {
	if signal.Ignored(syscall.SIGHUP) {
		t.Skip("needs SIGHUP")
	}
	b := newBench(t)
	cmd := b.command("call", "deploy")
	terminal, err := pty.Start(cmd)
	b.must(err)
	_, err = bufio.NewReader(terminal).ReadString('[') // in the prompt; a pending read would keep the terminal open
	b.must(errors.Join(err, terminal.Close()))
	(&process{bench: b, cmd: cmd}).exits(1)
	b.says("(detached)", "inbox")
}
