package conformance

import (
	"errors"
	"io"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/toolsidecar/toolsidecar/conformance/internal/sidecar"
)

// limitFiles keeps the process from writing past an offset in any file.
func (c client) limitFiles(size uint64) {
	c.t.Helper()
	limit := unix.Rlimit{Cur: size, Max: unix.RLIM_INFINITY}
	check(c.t, unix.Prlimit(c.Pid(), unix.RLIMIT_FSIZE, &limit, nil))
}

func (c client) fillDisk() { c.limitFiles(0) }
func (c client) freeDisk() { c.limitFiles(unix.RLIM_INFINITY) }

// wantUnwrittenExit wants no more notices of a cancellation, and a failure that names the cause.
func (c client) wantUnwrittenExit() {
	c.t.Helper()
	for {
		m, err := c.Next()
		if errors.Is(err, io.EOF) {
			break
		}
		check(c.t, err)
		if m.Method == "interaction/settled" {
			c.t.Errorf("unexpected message: %s", m.Line)
		}
	}
	code, err := c.Wait()
	check(c.t, err)
	if code != 1 || !strings.Contains(c.Stderr(), "could not be written") {
		c.t.Errorf("exit code %d, and the log:\n%s", code, c.Stderr())
	}
}

const stateError = `{"id":"stop","error":{"message":"~state\\.db"}}`

// interruptOnFullDisk returns the id of a question whose cancellation is not stored.
func (c client) interruptOnFullDisk() string {
	c.t.Helper()
	c.call("c1", "t", "deploy")
	question := c.expect(`{"params":{"id":"?ID"}}`)["ID"]
	c.fillDisk()
	c.send("stop", "turn/interrupt", object{"threadId": "t", "turnId": "u"})
	c.expect(`{"id":"c1","error":{"message":"~not stored","data":{"kind":"fenced"}}}`)
	c.expect(stateError)
	return question
}

func TestEveryEndingFailsWithAStopUnwritten(t *testing.T) {
	t.Parallel()
	endings := map[string]func(client){
		"end of input": func(c client) { check(c.t, c.CloseInput()) },
		"signal":       func(c client) { check(c.t, c.Signal(syscall.SIGTERM)) },
		"shutdown": func(c client) {
			c.send("stop", "shutdown", nil)
			c.expect(stateError)
		},
	}
	for name, end := range endings {
		t.Run(name, func(t *testing.T) {
			c := serve(t, newWorkspace(t, ""))
			c.interruptOnFullDisk()
			end(c)
			c.wantUnwrittenExit()
		})
	}
}

func TestStopIsReportedOnceTheDiskHasRoom(t *testing.T) {
	t.Parallel()
	dir := newWorkspace(t, "")
	c := serve(t, dir)
	question := c.interruptOnFullDisk()
	c.send("stop", "turn/interrupt", object{"threadId": "t", "turnId": "u"})
	c.expect(stateError)
	c.send("stop", "thread/close", object{"threadId": "t"})
	c.expect(stateError)
	c.send("other", "turn/interrupt", object{"threadId": "other", "turnId": "u"})
	c.expect(`{"id":"other","result":{}}`)

	c.freeDisk()
	c.expect(`{"method":"interaction/settled","params":{"id":"` + question + `","outcome":"cancelled"}}`)
	c.finish()
	c = serve(t, dir)
	c.send("late", "interaction/resolve", object{"id": question, "action": "submit"})
	c.expect(`{"id":"late","error":{"data":{"kind":"conflict"}}}`)
	c.finish()
}

// The call has failed in memory, but the state still has it waiting. So an
// interrupt has something to store.
func TestExpiryOnAFullDiskIsNotReportedAsStored(t *testing.T) {
	t.Parallel()
	c := serve(t, newWorkspace(t, "question_expiry = \"2s\"\n"))
	c.call("c1", "t", "deploy")
	c.expect(`{"method":"interaction/requested"}`)
	c.fillDisk()
	c.expect(`{"id":"c1","result":{"success":false}}`)
	c.send("stop", "turn/interrupt", object{"threadId": "t", "turnId": "u"})
	c.expect(stateError)
	check(t, c.CloseInput())
	c.wantUnwrittenExit()
}

// startDoor starts a command that is given a call of deploy, and returns a wait for its question.
func startDoor(t *testing.T, args ...string) (c client, awaitQuestion func()) {
	t.Helper()
	dir := newWorkspace(t, "")
	cmd := exec.Command(sidecar.Binary(t), args...)
	cmd.Dir = dir
	cmd.Env = environment(dir)
	process, err := sidecar.Start(cmd)
	check(t, err)
	t.Cleanup(process.Close)
	return client{process, t}, func() {
		check(t, eventually(func() error {
			inbox := exec.Command(sidecar.Binary(t), "inbox", "--json")
			inbox.Env = environment(dir)
			out, _ := inbox.Output() // it may come before the state file
			_, err := match(`[{"tool":"deploy"}]`, string(out))
			return err
		}))
	}
}

func TestMCPFailsWithAStopUnwritten(t *testing.T) {
	t.Parallel()
	c, awaitQuestion := startDoor(t, "mcp", "--ask", "inbox")
	send := func(message object) {
		message["jsonrpc"] = "2.0"
		_, err := io.WriteString(c, encode(message)+"\n")
		check(t, err)
	}
	send(object{"id": 1, "method": "initialize", "params": object{
		"protocolVersion": "2025-06-18", "capabilities": object{}, "clientInfo": object{"name": "test", "version": "1"},
	}})
	c.expect(`{"id":1,"result":{}}`)
	send(object{"id": 2, "method": "tools/call", "params": object{"name": "deploy", "arguments": object{"name": "c1"}}})
	awaitQuestion()
	c.fillDisk()
	send(object{"method": "notifications/cancelled", "params": object{"requestId": 2}})
	check(t, c.CloseInput())
	c.wantUnwrittenExit()
}

func TestCallByHandDoesNotClaimAnUnwrittenStop(t *testing.T) {
	t.Parallel()
	c, awaitQuestion := startDoor(t, "call", "deploy", `{"name":"c1"}`)
	awaitQuestion()
	c.fillDisk()
	check(t, c.Signal(os.Interrupt))
	c.wantUnwrittenExit()
	if strings.Contains(c.Stderr(), "was cancelled") {
		t.Errorf("it printed:\n%s", c.Stderr())
	}
}
