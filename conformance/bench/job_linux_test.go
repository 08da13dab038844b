package main

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"
)

// jobConfig has a job that names its worker, waits at a gate, and prints so many bytes.
const jobConfig = `[tools.job]
type = "command"
description = "Wait, and print."
command = ["sh", "-c", '''
echo $PPID > "$1/worker"
read -r go < "$1/gate" || exit 1
yes "ok  a line of a long log, which says that one more test has passed" | head -c "$2"
''', "sh", "{folder}", "{bytes}"]
args.folder = { type = "string" }
args.bytes = { type = "integer" }
background = true
background_after = "0s"
`

// jobRig runs one job at a time. Named pipes take the place of sleeps.
type jobRig struct {
	*testing.B
	*bench
	gate, workers *os.File
	calls         int
}

func newJobRig(b *testing.B) *jobRig {
	r := &jobRig{B: b, bench: &bench{dir: b.TempDir()}}
	r.check(r.build(b.Context(), os.Getenv("TOOLSIDECAR_BIN")))
	r.gate = r.pipe("gate") // Closing it ends a job that a failure has left waiting.
	r.workers = r.pipe("worker")
	return r
}

func (r *jobRig) check(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

func (r *jobRig) pipe(name string) *os.File {
	path := filepath.Join(r.dir, name)
	r.check(syscall.Mkfifo(path, 0o600))
	file, err := os.OpenFile(path, os.O_RDWR, 0)
	r.check(err)
	r.check(file.SetDeadline(time.Now().Add(processTimeout)))
	r.Cleanup(func() { _ = file.Close() })
	return file
}

func (r *jobRig) door(subcommand string, args ...string) server {
	s, err := r.configured(jobConfig, subcommand, args...)
	r.check(err)
	return s
}

func (r *jobRig) run(s server, use func(*process)) {
	r.check(s.with(r.Context(), func(p *process) error {
		use(p)
		return nil
	}))
}

func (r *jobRig) send(p *process, format string, args ...any) {
	_, err := fmt.Fprintf(p.in, format+"\n", args...)
	r.check(err)
}

// await returns the next line that has a text.
func (r *jobRig) await(p *process, text string) string {
	for {
		line, err := p.out.ReadString('\n')
		if err != nil {
			r.Fatalf("no line with %s: %v", text, err)
		}
		if strings.Contains(line, text) {
			return line
		}
	}
}

// start returns the job's worker, once the call has its handle and the command runs.
func (r *jobRig) start(p *process, bytes int) (worker int) {
	const call = `{"id":"c%d","method":"item/tool/call","params":{"threadId":"T","turnId":"U%[1]d","callId":"c%[1]d",` +
		`"tool":"job","arguments":{"folder":%q,"bytes":%d}}}`
	r.calls++
	r.send(p, call, r.calls, r.dir, bytes)
	if reply := r.await(p, fmt.Sprintf(`"id":"c%d"`, r.calls)); !strings.Contains(reply, "job_") {
		r.Fatalf("no handle: %s", reply)
	}
	_, err := fmt.Fscanln(r.workers, &worker)
	r.check(err)
	return worker
}

func (r *jobRig) openGate() {
	_, err := io.WriteString(r.gate, "\n")
	r.check(err)
}

func (r *jobRig) awaitSuccess(p *process) {
	if line := r.await(p, `"call/completed"`); !strings.Contains(line, `"state":"completed"`) {
		r.Fatalf("the job failed: %.500s", line)
	}
}

// BenchmarkJobMemory reports the peaks of a sidecar and a worker whose job prints 1 GiB.
func BenchmarkJobMemory(b *testing.B) {
	r := newJobRig(b)
	var ofSidecar, ofWorker int
	for b.Loop() {
		r.run(r.door("serve"), func(p *process) {
			worker := r.start(p, 1<<30)
			r.openGate()
			// The peak can be read only while the process lives, so it is read until the last moment.
			for peak, alive := peakMemory(worker); alive; peak, alive = peakMemory(worker) {
				ofWorker = max(ofWorker, peak)
				time.Sleep(2 * time.Millisecond)
			}
			r.awaitSuccess(p)
			peak, _ := peakMemory(p.pid)
			ofSidecar = max(ofSidecar, peak)
		})
	}
	b.ReportMetric(float64(ofSidecar)/(1<<20), "sidecar-MiB")
	b.ReportMetric(float64(ofWorker)/(1<<20), "worker-MiB")
}

// BenchmarkJobIdle reports the share of one processor that each process uses while a job is silent.
func BenchmarkJobIdle(b *testing.B) {
	const span = 10 * time.Second
	r := newJobRig(b)
	r.run(r.door("serve"), func(p *process) {
		worker := r.start(p, 1)
		time.Sleep(time.Second) // Both are still finishing their starts.
		ofSidecar, ofWorker := r.processorTime(p.pid), r.processorTime(worker)
		for b.Loop() {
			time.Sleep(span)
		}
		percent := func(used time.Duration) float64 { return 100 * used.Seconds() / b.Elapsed().Seconds() }
		b.ReportMetric(percent(r.processorTime(p.pid)-ofSidecar), "sidecar-%cpu")
		b.ReportMetric(percent(r.processorTime(worker)-ofWorker), "worker-%cpu")
		r.openGate()
		r.awaitSuccess(p)
	})
}

// processorTime adds up the scheduler's counts, which are finer than the ticks that ps shows.
func (r *jobRig) processorTime(pid int) (total time.Duration) {
	threads, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/schedstat", pid))
	for _, path := range threads {
		text, err := os.ReadFile(path)
		r.check(err)
		nanoseconds, err := strconv.ParseInt(strings.Fields(string(text))[0], 10, 64)
		r.check(err)
		total += time.Duration(nanoseconds)
	}
	if total == 0 {
		r.Fatalf("the kernel counts no time for the process %d", pid)
	}
	return total
}

// BenchmarkJobWake times the way from the opening of a job's gate to the message about its end.
func BenchmarkJobWake(b *testing.B) {
	b.Run("serve", wakeThroughServe)
	b.Run("takeover", wakeAfterTakeover)
	b.Run("proxy", wakeThroughProxy)
}

func wakeThroughServe(b *testing.B) {
	r := newJobRig(b)
	var waits []float64
	r.run(r.door("serve"), func(p *process) {
		for b.Loop() {
			r.start(p, 100)
			waits = append(waits, r.timeWake(func() { r.awaitSuccess(p) }))
		}
	})
	r.reportWaits(waits)
}

// wakeAfterTakeover has a sidecar that is not the worker's parent, and so does not see it exit.
func wakeAfterTakeover(b *testing.B) {
	r := newJobRig(b)
	s := r.door("serve")
	var waits []float64
	for b.Loop() {
		r.run(s, func(p *process) { r.start(p, 100) })
		r.run(s, func(p *process) {
			r.send(p, `{"id":"declare","method":"thread/declare","params":{"threadId":"T"}}`)
			r.await(p, `"id":"declare"`)
			waits = append(waits, r.timeWake(func() { r.awaitSuccess(p) }))
			r.check(p.shutDown()) // It records that the outcome is delivered.
		})
	}
	r.reportWaits(waits)
}

// wakeThroughProxy plays both the client and Codex, whose frames two cats carry.
func wakeThroughProxy(b *testing.B) {
	r := newJobRig(b)
	codex := newPipedProcess(r.pipe("from-codex"), r.pipe("to-codex"))
	var waits []float64
	for b.Loop() {
		s := r.door("proxy", "--", "sh", "-c", `cat "$1/from-codex" & cat > "$1/to-codex"; kill $!`, "sh", r.dir)
		s.dialect = catDialect()
		r.run(s, func(client *process) {
			r.relay(client, codex, "initialize", `{}`, `{}`)
			r.relay(client, codex, "thread/start", `{}`, fmt.Sprintf(`{"thread":{"id":"T"},"cwd":%q}`, r.dir))
			turn := fmt.Sprintf(`{"id":"U%d","status":"completed"}`, r.calls+1)
			r.send(codex, `{"method":"turn/started","params":{"threadId":"T","turn":%s}}`, turn)
			r.start(codex, 100)
			r.send(codex, `{"method":"turn/completed","params":{"threadId":"T","turn":%s}}`, turn)
			r.await(client, `"turn/completed"`)
			waits = append(waits, r.timeWake(func() {
				if wake := r.await(codex, `"turn/start"`); !strings.Contains(wake, "state: completed") {
					r.Fatalf("the wake has no outcome: %s", wake)
				}
			}))
			r.check(client.shutDown()) // The cats must not outlive the proxy.
		})
	}
	r.reportWaits(waits)
}

func newPipedProcess(in, out *os.File) *process { return &process{in: in, out: bufio.NewReader(out)} }

// relay sends a client's request through the proxy, and Codex's reply back.
func (r *jobRig) relay(client, codex *process, method, params, result string) {
	r.send(client, `{"id":%q,"method":%[1]q,"params":%s}`, method, params)
	var request struct{ ID json.RawMessage }
	r.check(json.Unmarshal([]byte(r.await(codex, strconv.Quote(method))), &request))
	r.send(codex, `{"id":%s,"result":%s}`, request.ID, result)
	r.await(client, strconv.Quote(method))
}

func (r *jobRig) timeWake(await func()) (milliseconds float64) {
	began := time.Now()
	r.openGate()
	await()
	return float64(time.Since(began)) / float64(time.Millisecond)
}

func (r *jobRig) reportWaits(waits []float64) {
	r.ReportMetric(median(waits), "median-ms")
	r.ReportMetric(slices.Max(waits), "worst-ms")
}
