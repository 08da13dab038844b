package images

import (
	"fmt"
	"math/rand/v2"
	"os"
	"strings"
	"testing"

	"github.com/toolsidecar/toolsidecar/conformance/images/standin"
)

const batchCount, imageSize = 10, 4_000_000

// batchPeak returns the whole process's peak resident memory over the size of the
// images, for one call and for its replay by another process.
func batchPeak(m *machine) (call, replay float64) {
	pictures := make([][]byte, batchCount)
	for i := range pictures {
		pictures[i] = make([]byte, imageSize)
		_, _ = rand.NewChaCha8([32]byte{byte(i)}).Read(pictures[i])
		copy(pictures[i], png(i))
	}
	m.api.Next(standin.Send(pictures...))
	measure := func(place string) float64 {
		h := m.open()
		defer h.Close()
		got := h.unpack(h.result(h.start(place, generate, `{"prompt":"p","count":10,"save_to_session_fs":true}`)))
		m.written.Reset()
		m.same(len(got.pictures) == batchCount && string(got.pictures[9]) == string(pictures[9]) && got.Notes == nil, true)
		_, peak, _ := strings.Cut(string(must(os.ReadFile(fmt.Sprintf("/proc/%d/status", h.Pid())))), "VmHWM:")
		var kB float64
		must(fmt.Sscan(peak, &kB))
		return kB * 1024 / (batchCount * imageSize)
	}
	place := fmt.Sprint("t/", len(m.api.Requests()))
	return measure(place), measure(place)
}

func TestBatchPeaksUnderEightTimesItsSize(t *testing.T) {
	m := newMachine(t, "")
	call, replay := batchPeak(m)
	if t.Logf("the peak is %.1f times the images, and %.1f for a replay", call, replay); max(call, replay) >= 8 {
		t.Fail()
	}
	m.posts(1)
	m.same(len(m.read("state.db"))+len(m.read("state.db-wal")) < imageSize/2, true)
	m.same(len(m.files("state.db-content")), batchCount+1) // and the lock
}

func BenchmarkBatchMemory(b *testing.B) {
	m, worst := newMachine(b, ""), 0.0
	for b.Loop() {
		call, _ := batchPeak(m)
		worst = max(worst, call)
	}
	b.ReportMetric(worst, "peak/size")
}
