package images

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"testing"

	"github.com/toolsidecar/toolsidecar/conformance/images/standin"
	"github.com/toolsidecar/toolsidecar/conformance/internal/sidecar"
)

const batchCount, imageSize = standin.BatchCount, standin.BatchImageSize

const batch = `{"prompt":"p","count":10,"save_to_session_fs":true}`

// nextIsLarge has the next request answered with a full batch, whose last picture it returns.
func (m *machine) nextIsLarge() []byte {
	pictures := standin.LargeBatch()
	m.api.Next(standin.Send(pictures...))
	return pictures[batchCount-1]
}

// peak ends the process, and returns its peak resident memory over a batch's size.
func (h *host) peak() float64 {
	defer h.Close()
	h.written.Reset()
	return must(sidecar.PeakMemory(h.Pid())) / (batchCount * imageSize)
}

func (m *machine) servedPeak(place string, last []byte) float64 {
	h := m.open()
	got := h.unpack(h.result(h.start(place, generate, batch)))
	m.same(len(got.pictures) == batchCount && bytes.Equal(got.pictures[batchCount-1], last) && got.Notes == nil, true)
	return h.peak()
}

func (m *machine) underEight(what string, peak float64) {
	if m.Logf("%s peaks at %.1f times the images", what, peak); peak >= 8 {
		m.Fail()
	}
}

func TestBatchPeaksUnderEightTimesItsSize(t *testing.T) {
	m := newMachine(t, "")
	last := m.nextIsLarge()
	m.underEight("the call", m.servedPeak("t/a", last))
	m.underEight("its replay", m.servedPeak("t/a", last))
	m.posts(1)
	m.same(len(m.read("state.db"))+len(m.read("state.db-wal")) < imageSize/2, true)
	m.same(len(m.files("state.db-content")), batchCount+1) // and the lock
}

func TestBatchOverMCPPeaksUnderEightTimesItsSize(t *testing.T) {
	m := newMachine(t, "")
	m.nextIsLarge()
	h := m.launch("mcp")
	h.request("initialize", object{"protocolVersion": "2025-11-25", "capabilities": object{}, "clientInfo": object{"name": "test", "version": "1"}})
	result := h.request("tools/call", object{"name": generate, "arguments": json.RawMessage(batch)})
	m.same(bytes.Count(result, []byte(`"mimeType":"image/png"`)), batchCount)
	m.underEight("the call", h.peak())
}

func TestBatchPrintedAsJSONPeaksUnderEightTimesItsSize(t *testing.T) {
	m := newMachine(t, "")
	m.nextIsLarge()
	cmd := m.command(sidecar.Binary(m), "call", "--json", generate, batch)
	out := must(cmd.StdoutPipe())
	m.ok(cmd.Start())
	// The process cannot end, and take its figure with it, before its last image is read.
	must(io.CopyN(io.Discard, out, batchCount*imageSize*4/3-imageSize/2))
	m.underEight("the call", must(sidecar.PeakMemory(cmd.Process.Pid))/(batchCount*imageSize))
	must(io.Copy(io.Discard, out))
	m.ok(cmd.Wait())
}

func BenchmarkBatchMemory(b *testing.B) {
	m, worst := newMachine(b, ""), 0.0
	for b.Loop() {
		worst = max(worst, m.servedPeak(fmt.Sprint("t/", len(m.api.Requests())), m.nextIsLarge()))
	}
	b.ReportMetric(worst, "peak/size")
}
