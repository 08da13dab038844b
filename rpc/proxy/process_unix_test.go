//go:build unix

package proxy

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/coder/websocket"
	"go.uber.org/goleak"

	"github.com/toolsidecar/toolsidecar/dyntools"
)

// roleVariable has the test binary play Codex, or the program around the proxy.
const roleVariable = "PROXY_TEST_ROLE"

func TestMain(m *testing.M) {
	switch role := os.Getenv(roleVariable); {
	case role == "":
		goleak.VerifyTestMain(m)
	case os.Args[1] == "host":
		os.Exit(playHost(role))
	case os.Args[1] == "app-server":
		playAppServer(role)
	default:
		os.Exit(playUI(role))
	}
}

func playHost(role string) int {
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM)
	defer stop()
	code, err := Terminal(ctx, TerminalOptions{
		Codex: os.Args[0], Args: os.Args[2:], Options: Options{Stderr: os.Stderr},
		Open: func(ctx context.Context) (*dyntools.Runtime, error) {
			if role == "no state" {
				return nil, errors.New("the state is unusable")
			}
			return dyntools.Open(ctx, dyntools.Options{State: os.Getenv("PROXY_TEST_STATE")})
		},
	})
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
	}
	return code
}

// playAppServer answers each line with its arguments and the line's length.
func playAppServer(role string) {
	fmt.Fprintln(os.Stderr, "\x1b[31mnoise\x1b[0m")
	for in := bufio.NewReader(os.Stdin); ; {
		line, err := in.ReadString('\n')
		if err != nil {
			return
		}
		fmt.Printf("%q %d %s\n", os.Args[1:], len(line), strings.Repeat("x", 200_000))
		if role == "crash" {
			os.Exit(9)
		}
	}
}

// playUI connects twice, as the UI does for its session picker.
func playUI(role string) int {
	ctx := context.Background()
	socket := strings.TrimPrefix(os.Args[2], "unix://")
	info, _ := os.Stat(filepath.Dir(socket))
	fmt.Printf("%q %v\n", os.Args[3:], info.Mode())
	transport := &http.Transport{DialContext: func(context.Context, string, string) (net.Conn, error) { return net.Dial("unix", socket) }}
	for range 2 {
		conn, _, err := websocket.Dial(ctx, "ws://localhost/rpc", &websocket.DialOptions{HTTPClient: &http.Client{Transport: transport}}) //nolint:bodyclose // Dial does
		if err != nil {
			break
		}
		conn.SetReadLimit(-1)
		_ = conn.Write(ctx, websocket.MessageText, []byte("{\n"+strings.Repeat(" ", 99_996)+"}"))
		_, reply, _ := conn.Read(ctx)
		fmt.Printf("%s%d\n", strings.TrimRight(string(reply), "x"), strings.Count(string(reply), "xx"))
		if role == "crash" {
			_, _, _ = conn.Read(ctx)
		}
	}
	if role == "stay" || role == "no state" {
		fmt.Println("ready")
		time.Sleep(time.Hour)
	}
	return map[string]int{"fail": 3}[role]
}

// host runs Terminal in a process of its own, with a temporary folder of its own.
type host struct {
	*exec.Cmd
	temp   string
	stderr strings.Builder
	stdout *bufio.Reader
}

func startHost(t *testing.T, role string, args ...string) *host {
	temp, err := os.MkdirTemp("/tmp", "relay") // short enough for a socket
	if err != nil {
		t.Fatal(err)
	}
	h := &host{Cmd: exec.Command(os.Args[0], append([]string{"host"}, args...)...), temp: temp}
	h.Env = append(os.Environ(), roleVariable+"="+role, "TMPDIR="+temp, "PROXY_TEST_STATE="+filepath.Join(t.TempDir(), "state.db"), "GORACE=atexit_sleep_ms=0")
	h.Stderr = &h.stderr
	stdout, err := h.StdoutPipe()
	if err = errors.Join(err, h.Start()); err != nil {
		t.Fatal(err)
	}
	h.stdout = bufio.NewReader(stdout)
	watchdog := time.AfterFunc(testTimeout, func() { _ = h.Process.Kill(); _ = stdout.Close() })
	t.Cleanup(func() { watchdog.Stop(); _ = h.Process.Kill(); _ = os.RemoveAll(temp) })
	return h
}

// finish waits until the host and the UI have closed their stdout.
func (h *host) finish(t *testing.T) (stdout string, code int) {
	t.Helper()
	rest, err := io.ReadAll(h.stdout)
	if err != nil {
		t.Fatal(err)
	}
	code = exitCodeOf(h.Wait())
	if left, _ := os.ReadDir(h.temp); len(left) > 0 {
		t.Errorf("%v was left behind", left)
	}
	return string(rest), code
}

func TestTerminalRelays(t *testing.T) {
	h := startHost(t, "quit", "resume", "-c", "a=1", "ID")
	stdout, code := h.finish(t)
	want := `["resume" "-c" "a=1" "ID"] drwx------` + "\n" + strings.Repeat(`["app-server" "-c" "a=1"] 100000 100000`+"\n", 2)
	if stdout != want || code != 0 || h.stderr.Len() > 0 {
		t.Fatalf("got %d\n%s\n%s", code, stdout, &h.stderr)
	}
}

func TestTerminalExplainsFailures(t *testing.T) {
	for _, c := range []struct {
		role, stderr string
		code         int
	}{{"fail", "noise\n", 3}, {"crash", "exit code 9", 0}, {"no state", "the state is unusable", 143}} {
		h := startHost(t, c.role)
		if _, code := h.finish(t); code != c.code {
			t.Errorf("%s gave %d", c.role, code)
		}
		holds(t, h.stderr.String(), c.stderr)
	}
}

func TestTerminalLeavesNothingWhenKilled(t *testing.T) {
	for _, signal := range []syscall.Signal{syscall.SIGTERM, syscall.SIGKILL} {
		h := startHost(t, "stay")
		for line, err := "", error(nil); line != "ready\n"; line, err = h.stdout.ReadString('\n') {
			if err != nil {
				t.Fatal(err)
			}
		}
		_ = h.Process.Signal(signal)
		if _, code := h.finish(t); code != 128+int(signal) {
			t.Errorf("%v gave %d", signal, code)
		}
	}
}

func TestRunEndsWithCodex(t *testing.T) {
	for _, c := range []struct {
		name, script, stdout string
		clientEnds           bool
		code                 int
	}{
		{"exit", "echo last; exit 7", "last\n", false, 7},
		{"signal", "kill -9 $$", "", false, 137},
		{"leaves a child", "sleep 100 & exit 3", "", false, 3},
		{"end of input", "cat; echo after; exit 4", "after\n", true, 4},
		{"ignores end of input", "sleep 100", "", true, 143},
	} {
		t.Run(c.name, func(t *testing.T) {
			rt := newWorld(t).open()
			defer rt.Close() //nolint:errcheck // it holds nothing
			in, client := io.Pipe()
			defer client.Close() //nolint:errcheck // it cannot fail
			if c.clientEnds {
				_ = client.Close()
			}
			held, stderr, _ := os.Pipe() // by every process of the group
			defer held.Close()           //nolint:errcheck // only read
			var out logged
			grace := testTimeout
			if c.code == 143 {
				grace = 200 * time.Millisecond
			}
			code, err := Run(t.Context(), rt, in, &out, Options{Command: []string{"sh", "-c", c.script}, Stderr: stderr, grace: grace})
			if code != c.code || err != nil || out.String() != c.stdout {
				t.Errorf("got %d, %v, %q", code, err, out.String())
			}
			_, _ = stderr.Close(), held.SetReadDeadline(time.Now().Add(testTimeout))
			if _, err := io.ReadAll(held); err != nil {
				t.Errorf("a child is left: %v", err)
			}
		})
	}
}

func TestRunNamesCommandThatCannotStart(t *testing.T) {
	rt := newWorld(t).open()
	defer rt.Close() //nolint:errcheck // it holds nothing
	_, err := Run(t.Context(), rt, strings.NewReader(""), io.Discard, Options{Command: []string{"no-such-codex"}})
	holds(t, fmt.Sprint(err), "no-such-codex")
}

// BenchmarkFramesThroughPipes runs the whole proxy between the system's pipes.
// Its app-server is cat, so each frame that is counted has passed both ways. One
// in ten is of a kind that the proxy must read in full.
func BenchmarkFramesThroughPipes(b *testing.B) {
	const (
		ids       = `"threadId":"01a2ad0e-c2f8-7af3-947f-b1091aa96f4f","turnId":"01a2ad0e-c301-7c52-8a1e-5d7f0b3c9e21"`
		delta     = `{"method":"item/agentMessage/delta","params":{` + ids + `,"itemId":"m1","delta":"a few words"}}` + "\n"
		completed = `{"method":"item/completed","params":{` + ids + `,"item":{"type":"agentMessage","id":"m1","text":"a few words"}}}` + "\n"
		frames    = 10_000
	)
	batch := bytes.Repeat([]byte(strings.Repeat(delta, 9)+completed), frames/10)
	in, send, inErr := os.Pipe()
	received, out, outErr := os.Pipe()
	if err := errors.Join(inErr, outErr); err != nil {
		b.Fatal(err)
	}
	rt := newWorld(b).open("echo")
	var running sync.WaitGroup
	running.Go(func() {
		_, err := Run(context.Background(), rt, in, out, Options{Command: []string{"cat"}})
		if err = errors.Join(err, rt.Close(), in.Close(), out.Close()); err != nil {
			b.Error(err)
		}
	})
	defer func() { _, _ = send.Close(), received.Close(); running.Wait() }()
	got := make([]byte, len(batch))
	for b.Loop() {
		running.Go(func() { _, _ = send.Write(batch) })
		if _, err := io.ReadFull(received, got); err != nil || !bytes.Equal(got, batch) {
			b.Fatalf("the frames did not come back as they were: %v", err)
		}
	}
	b.ReportMetric(float64(b.N*frames)/b.Elapsed().Seconds(), "frames/s")
}
