package conformance

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/toolsidecar/toolsidecar/conformance/internal/sidecar"
)

const floodConfig = `[tools.flood]
type = "command"
command = ["sh", "-c", "yes 'ok   example.com/some/package 0.01s' | head -c 1073741824; echo; echo FAIL here"]
`

// BenchmarkCommandPrintsAGiB reports the peak memory of serve for such a call, and for a search of its output.
func BenchmarkCommandPrintsAGiB(b *testing.B) {
	check := func(err error) {
		if err != nil {
			b.Fatal(err)
		}
	}
	dir := b.TempDir()
	config := filepath.Join(dir, "config.toml")
	check(os.WriteFile(config, []byte(floodConfig), 0o600))
	p, err := sidecar.Start(exec.Command(sidecar.Binary(b), "serve", "--config", config, "--state", dir+"/state.db"))
	check(err)
	defer p.Close()
	calls := 0
	call := func(tool string, arguments map[string]string, want string) {
		calls++
		id := strings.Repeat("c", calls)
		params := map[string]any{"threadId": "t", "turnId": "u", "callId": id, "tool": tool, "arguments": arguments}
		check(p.Send(id, "item/tool/call", params))
		reply, err := p.Next()
		if check(err); !strings.Contains(reply.Line, want) {
			b.Fatalf("got %.300s", reply.Line)
		}
	}
	for b.Loop() {
		call("flood", nil, "only its start and its end")
		call("read_output", map[string]string{"grep": "FAIL"}, ": FAIL here")
	}
	peak, err := sidecar.PeakMemory(p.Pid())
	check(err)
	b.ReportMetric(peak/(1<<20), "peak-MiB")
}
