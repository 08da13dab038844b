package codex

import (
	"strings"
	"testing"

	"github.com/toolsidecar/toolsidecar/conformance/images/standin"
	"github.com/toolsidecar/toolsidecar/conformance/internal/sidecar"
)

// The proxy carries the images twice: to Codex, and in Codex's report to the client.
func TestImageBatchPeaksUnderEightTimesItsSize(t *testing.T) {
	r := newRig(t, plain)
	r.serveImages().Next(standin.Send(standin.LargeBatch()...))
	c := r.proxy()
	_, q := c.turn(c.newThread())
	q = r.model.then(q, direct("batch", "generate_image", `{"prompt":"cats","count":10}`))
	c.finish(q)
	peak := must(sidecar.PeakMemory(c.cmd.Process.Pid)) / (standin.BatchCount * standin.BatchImageSize)
	images := strings.Count(q.body, `"input_image"`)
	if t.Logf("the model has %d images, and the proxy peaks at %.1f times their size", images, peak); images != standin.BatchCount || peak >= 8 {
		t.Fail()
	}
}
