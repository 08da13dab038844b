//go:build unix

package codex

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os/exec"
	"slices"
	"strings"
	"time"
)

const (
	methodUserInput   = "item/tool/requestUserInput"
	methodElicitation = "mcpServer/elicitation/request"
)

// child is a process that a test talks to in lines.
type child struct {
	*rig
	cmd   *exec.Cmd
	stdin io.WriteCloser
	lines chan string
	ended chan struct{}
}

func (r *rig) start(cmd *exec.Cmd) *child {
	r.t.Helper()
	c := &child{rig: r, cmd: cmd, stdin: must(cmd.StdinPipe()), lines: make(chan string, 10_000), ended: make(chan struct{})}
	stdout := bufio.NewReader(must(cmd.StdoutPipe()))
	r.check(cmd.Start())
	go func() {
		defer close(c.ended)
		for line, err := stdout.ReadString('\n'); err == nil; line, err = stdout.ReadString('\n') {
			c.lines <- line
		}
		close(c.lines)
		_ = cmd.Wait() // exitCode reports it
	}()
	r.t.Cleanup(c.crash)
	return c
}

func (c *child) family() []process { return family(c.t, c.cmd.Process.Pid) }

// crash kills the process and all that it has started.
func (c *child) crash() {
	select {
	case <-c.ended:
	default:
		killAll(c.t, c.family())
		<-c.ended
	}
}

func (c *child) exitCode() int {
	c.t.Helper()
	select {
	case <-c.ended:
	case <-time.After(patience):
		c.t.Fatalf("%s did not end", c.cmd)
	}
	return c.cmd.ProcessState.ExitCode()
}

// quit ends the input, and expects exit code 0 and no process left.
func (c *child) quit() {
	c.t.Helper()
	started := c.family()
	c.check(c.stdin.Close())
	if code := c.exitCode(); code != 0 {
		c.t.Fatalf("the exit code is %d, want 0", code)
	}
	awaitEnd(c.t, started...)
}

// client is an app-server client that knows nothing of toolsidecar.
type client struct {
	*child
	lastID int
	// unread holds the frames that no wait has asked for.
	unread []frame
	log    []string
}

type frame struct {
	ID                    json.RawMessage
	Method                string
	Params, Result, Error json.RawMessage
}

// proxy connects through toolsidecar, with no capabilities.
func (r *rig) proxy(flags ...string) *client { return r.proxyWith(nil, flags...) }

func (r *rig) proxyWith(capabilities object, flags ...string) *client {
	r.t.Helper()
	return r.connect(capabilities, "toolsidecar", slices.Concat([]string{"proxy"}, flags, []string{"--", "codex", "app-server"})...)
}

func (r *rig) connect(capabilities object, program string, args ...string) *client {
	r.t.Helper()
	c := &client{child: r.start(r.command(context.Background(), program, args...))}
	r.t.Cleanup(func() {
		if r.t.Failed() {
			r.t.Logf("the client's last frames:\n%s", strings.Join(c.log[max(0, len(c.log)-30):], "\n"))
		}
	})
	c.request("initialize", object{"clientInfo": object{"name": "conformance", "version": "1"}, "capabilities": capabilities})
	c.send(object{"method": "initialized"})
	return c
}

func (c *client) send(message object) {
	c.t.Helper()
	line := must(json.Marshal(message))
	c.log = append(c.log, fmt.Sprintf("> %.400s", line))
	_, err := c.stdin.Write(append(line, '\n'))
	c.check(err)
}

// take returns the oldest unread frame that matches, waiting for one if need be.
func (c *client) take(what string, match func(frame) bool) frame {
	c.t.Helper()
	deadline := time.After(patience)
	for {
		if i := slices.IndexFunc(c.unread, match); i >= 0 {
			f := c.unread[i]
			c.unread = slices.Delete(c.unread, i, i+1)
			return f
		}
		select {
		case line, open := <-c.lines:
			if !open {
				c.t.Fatalf("the output ended before %s", what)
			}
			c.log = append(c.log, fmt.Sprintf("< %.400s", strings.TrimSpace(line)))
			c.unread = append(c.unread, decode[frame](c.t, []byte(line)))
		case <-deadline:
			c.t.Fatalf("waited in vain for %s", what)
		}
	}
}

// await takes a request or notification whose params hold the passages.
func (c *client) await(method string, passages ...string) frame {
	c.t.Helper()
	return c.take(fmt.Sprint(method, passages), func(f frame) bool {
		return f.Method == method && !slices.ContainsFunc(passages, func(p string) bool { return !strings.Contains(string(f.Params), p) })
	})
}

// wantNo checks that no unread frame has one of the methods. A round trip
// through Codex first brings in what is on its way.
func (c *client) wantNo(methods ...string) {
	c.t.Helper()
	c.request("thread/loaded/list", object{})
	for _, f := range c.unread {
		if slices.Contains(methods, f.Method) {
			c.t.Fatalf("the client got %s %s", f.Method, f.Params)
		}
	}
}

func (c *client) request(method string, params object) json.RawMessage {
	c.t.Helper()
	c.lastID++
	id := fmt.Sprint(c.lastID)
	c.send(object{"id": c.lastID, "method": method, "params": params})
	reply := c.take("the reply to "+method, func(f frame) bool { return f.Method == "" && string(f.ID) == id })
	if reply.Error != nil {
		c.t.Fatalf("%s: %s", method, reply.Error)
	}
	return reply.Result
}

func (c *client) respond(to frame, result object) {
	c.t.Helper()
	c.send(object{"id": to.ID, "result": result})
}

// answer responds to a prompt of one question.
func (c *client) answer(prompt frame, text string) {
	c.t.Helper()
	asked := decode[struct{ Questions []struct{ ID string } }](c.t, prompt.Params)
	if len(asked.Questions) != 1 {
		c.t.Fatalf("want one question in %s", prompt.Params)
	}
	c.respond(prompt, object{"answers": object{asked.Questions[0].ID: object{"answers": []string{text}}}})
}

func (c *client) awaitWithdrawal(prompt frame) {
	c.t.Helper()
	c.await("serverRequest/resolved", `"requestId":`+string(prompt.ID))
}

// open starts, resumes or forks a thread, and returns its id.
func (c *client) open(method string, params object) string {
	c.t.Helper()
	return decode[struct{ Thread struct{ ID string } }](c.t, c.request(method, params)).Thread.ID
}

func (c *client) newThread() string {
	c.t.Helper()
	return c.open("thread/start", object{"cwd": c.work})
}

func (c *client) resume(thread string) {
	c.t.Helper()
	c.open("thread/resume", object{"threadId": thread})
}

func words(text string) []object { return []object{{"type": "text", "text": text}} }

// turn starts one, and returns its id and the model's first request.
func (c *client) turn(thread string) (string, *request) {
	c.t.Helper()
	return c.turnWith(object{"threadId": thread, "input": words("Go on.")})
}

func (c *client) turnWith(params object) (string, *request) {
	c.t.Helper()
	id := decode[struct{ Turn struct{ ID string } }](c.t, c.request("turn/start", params)).Turn.ID
	return id, c.model.next()
}

// finish has the model end its turn.
func (c *client) finish(q *request) {
	c.t.Helper()
	q.reply(say("Done."))
	c.awaitTurn("completed")
}

func (c *client) awaitTurn(status string) {
	c.t.Helper()
	ended := c.await("turn/completed").Params
	if got := decode[struct{ Turn struct{ Status string } }](c.t, ended).Turn.Status; got != status {
		c.t.Fatalf("the turn is %s, want %s: %s", got, status, ended)
	}
}

// use runs a whole turn of one call, and returns what the model received.
func (c *client) use(thread, tool, arguments string) string {
	c.t.Helper()
	turn, q := c.turn(thread)
	q = c.model.then(q, c.mode.call(turn, tool, arguments))
	c.finish(q)
	return q.output(turn)
}

// askToDeploy starts a turn that waits for an approval.
func (c *client) askToDeploy(thread, callID string) (turn string, prompt frame) {
	c.t.Helper()
	turn, q := c.turn(thread)
	q.wantDirect("sidecar.deploy")
	q.reply(direct(callID, "sidecar.deploy", `{"service":"billing"}`))
	return turn, c.await(methodUserInput, thread, turn, "deploy", "billing")
}
