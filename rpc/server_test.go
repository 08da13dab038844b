package rpc_test

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"os"
	"strings"
	"sync/atomic"
	"testing"
	"testing/iotest"
	"testing/synctest"
	"time"

	"github.com/rs/zerolog"
	"go.uber.org/goleak"

	"github.com/toolsidecar/toolsidecar/dyntools"
	"github.com/toolsidecar/toolsidecar/rpc"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func ExampleServe() {
	type Name struct {
		Name string `json:"name"`
	}
	greet := dyntools.Func("greet", "Greet someone.", func(_ context.Context, _ *dyntools.Call, n Name) (string, error) {
		return "Hello, " + n.Name, nil
	}, dyntools.ReadOnly())

	ctx := context.Background()
	rt, err := dyntools.Open(ctx, dyntools.Options{Tools: []*dyntools.Tool{greet}})
	if err != nil {
		log.Fatal(err)
	}
	stdin := strings.NewReader(`{"id":1,"method":"item/tool/call","params":{"threadId":"t","turnId":"1","callId":"c","tool":"greet","arguments":{"name":"world"}}}`)
	if err := rpc.Serve(ctx, rt, stdin, os.Stdout, rpc.Options{}); err != nil {
		log.Fatal(err)
	}
	// Output:
	// {"jsonrpc":"2.0","id":1,"result":{"contentItems":[{"type":"inputText","text":"Hello, world"}],"success":true}}
}

func open(t *testing.T) *dyntools.Runtime {
	rt, err := dyntools.Open(t.Context(), dyntools.Options{WorkLimit: 1, Tools: []*dyntools.Tool{
		dyntools.Func("hang", "", func(ctx context.Context, _ *dyntools.Call, _ struct{}) (string, error) {
			<-ctx.Done()
			return "", nil
		}, dyntools.ReadOnly(), dyntools.Timeout(time.Hour)),
		dyntools.Func("quick", "", func(context.Context, *dyntools.Call, struct{}) (string, error) { return "done", nil }, dyntools.ReadOnly()),
	}})
	if err != nil {
		t.Fatal(err)
	}
	return rt
}

// peer serves on pipes. Its input comes a line at a time, and is counted.
type peer struct {
	out  *bufio.Scanner
	pipe *io.PipeReader
	read atomic.Int64
	stop context.CancelFunc
	done chan error
}

func serve(t *testing.T, lines []string) *peer {
	in, feed := io.Pipe()
	out, sink := io.Pipe()
	ctx, stop := context.WithCancel(t.Context())
	s := &peer{out: bufio.NewScanner(out), pipe: out, stop: stop, done: make(chan error, 1)}
	rt := open(t)
	go func() { s.done <- rpc.Serve(ctx, rt, in, sink, rpc.Options{Limits: rpc.Limits{QueuedCalls: 4}}) }()
	go func() {
		for _, line := range lines {
			if _, err := fmt.Fprintln(feed, line); err == nil {
				s.read.Add(1)
			}
		}
	}()
	t.Cleanup(func() {
		stop()
		if err := errors.Join(<-s.done, in.Close(), out.Close()); err != nil {
			t.Error(err)
		}
	})
	return s
}

func calls(tool string, n int) (lines []string) {
	for id := range n {
		lines = append(lines, fmt.Sprintf(`{"id":%d,"method":"item/tool/call","params":{"threadId":"t","turnId":"1","callId":"c%[1]d","tool":%q}}`, id, tool))
	}
	return lines
}

func (s *peer) count(n int, part string) (found int) {
	for range n {
		if s.out.Scan() && strings.Contains(s.out.Text(), part) {
			found++
		}
	}
	return found
}

func TestInterruptGetsPastAFullQueue(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := serve(t, append(calls("hang", 20), `{"id":"stop","method":"turn/interrupt","params":{"threadId":"t","turnId":"1"}}`))
		start := time.Now()
		if busy := s.count(15, `"busy"`); busy != 15 || time.Since(start) != time.Second {
			t.Errorf("%d calls were busy, after %v", busy, time.Since(start))
		}
		if s.count(5, `"fenced"`) != 5 || s.count(1, `"id":"stop","result":{}`) != 1 {
			t.Errorf("the last line is %s", s.out.Text())
		}
	})
}

func TestHostThatStopsReading(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := serve(t, calls("quick", 100))
		<-time.After(time.Minute) // of the bubble's clock
		if read := s.read.Load(); read > 10 {
			t.Errorf("%d lines were read with no way to answer them", read)
		}
		if done := s.count(100, "done"); done != 100 {
			t.Errorf("%d calls were answered", done)
		}
	})
}

func TestEndsWhileOutputIsBlockedOrBroken(t *testing.T) {
	for _, end := range []func(*peer){func(s *peer) { s.stop() }, func(s *peer) { _ = s.pipe.Close() }} {
		synctest.Test(t, func(t *testing.T) {
			s := serve(t, append(calls("hang", 2), `{"id":"s","method":"status"}`))
			synctest.Wait()
			start := time.Now()
			end(s)
			s.done <- <-s.done
			if took := time.Since(start); took > 2*time.Second {
				t.Errorf("it took %v", took)
			}
		})
	}
}

func TestFailedReadIsReportedAfterTheReplies(t *testing.T) {
	var out strings.Builder
	in := io.MultiReader(strings.NewReader(calls("quick", 1)[0]+"\n"), iotest.ErrReader(io.ErrClosedPipe))
	if err := rpc.Serve(t.Context(), open(t), in, &out, rpc.Options{}); !errors.Is(err, io.ErrClosedPipe) || !strings.Contains(out.String(), "done") {
		t.Errorf("got %v after %s", err, &out)
	}
}

func TestRequestsWithNoID(t *testing.T) {
	for _, method := range []string{"turn/interrupt", "thread/close", "workspace/close"} {
		in := strings.Join([]string{
			strings.Replace(calls("quick", 1)[0], `"id":0,`, "", 1), `{"method":"item/started"}`, calls("hang", 1)[0],
			`{"method":"` + method + `","params":{"threadId":"t","turnId":"1","workspaceId":"default"}}`,
		}, "\n")
		var out, logged strings.Builder
		err := rpc.Serve(t.Context(), open(t), strings.NewReader(in), &out, rpc.Options{Log: zerolog.New(&logged)})
		if err != nil || strings.Count(out.String(), "\n") != 1 || !strings.Contains(out.String(), `"fenced"`) || strings.Count(logged.String(), "has no id") != 2 {
			t.Errorf("%s: got %v after %s%s", method, err, &out, &logged)
		}
	}
}

func TestShutdownIsNotHeldUpByABlankLine(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := serve(t, []string{`{"id":1,"method":"shutdown"}` + "\n"})
		if s.count(1, `"id":1,"result":{}`) != 1 {
			t.Errorf("the reply is %s", s.out.Text())
		}
		select {
		case err := <-s.done:
			s.done <- err
		case <-time.After(time.Minute):
			t.Error("the server still waits for a line")
		}
	})
}
