package proxy

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/toolsidecar/toolsidecar/protocol"
)

func keptOutcome(number, size int) *notice {
	id := fmt.Sprintf("job_%016d", number)
	outcome := outcomeOfJob(id, strings.Repeat("é", size/2)+"verdict of "+id)
	outcome.Arguments = json.RawMessage(`"` + strings.Repeat("a", size%5000) + `"`)
	outcome.Result.Kept = &protocol.KeptOutput{ID: protocol.OutputID(id), Size: int64(size)}
	return &notice{outcome: outcome}
}

// FuzzSharedOutputLosesNoOutcome checks that however many outcomes of whatever size are
// ready, each reaches the model with its end, and with its id if it was shortened.
func FuzzSharedOutputLosesNoOutcome(f *testing.F) {
	f.Add(uint8(16), uint32(1<<20), uint16(10_000))
	f.Add(uint8(3), uint32(4999), uint16(10_000))
	f.Add(uint8(1), uint32(50_000), uint16(0))
	f.Add(uint8(40), uint32(3), uint16(46_000))
	f.Fuzz(func(t *testing.T, count uint8, longest uint32, room uint16) {
		size := 1800 + int(room)
		var ready []*notice
		for i := range int(count) {
			ready = append(ready, keptOutcome(i, int(longest%(2<<20))/(1+i*i)))
		}
		for len(ready) > 0 {
			sent := ready[:howManyFit(ready, "T", size)]
			ready = ready[len(sent):]
			text := describe(sent, "T", size)
			if len(text) > size || !utf8.ValidString(text) {
				t.Fatalf("%d bytes for a limit of %d, or a split character", len(text), size)
			}
			for _, n := range sent {
				holds(t, text, "verdict of "+n.outcome.Job)
				if !strings.Contains(text, n.outcome.Result.Text()) {
					holds(t, text, n.outcome.Result.Kept.ID)
				}
				if !slices.Contains(jobsEndedIn(text), n.outcome.Job) {
					t.Fatalf("%s is not found again", n.outcome.Job)
				}
			}
		}
	})
}

func FuzzRecordOfAThread(f *testing.F) {
	f.Add([]byte(`{"payload":{"type":"function_call_output","output":[{"text":"job_a` + endedMark + `"}]}}`))
	f.Add([]byte(`{"payload":{"type":"message","output":"job_a` + endedMark + `"}}`))
	f.Fuzz(func(t *testing.T, line []byte) {
		if jobs := (reportCalls{"c": true}).jobsEndedInRecord(line); len(jobs) > 0 && !strings.HasPrefix(jobs[0], protocol.JobPrefix) {
			t.Fatalf("got %q", jobs)
		}
	})
}

func TestCutFollowsTheConfigAndTheModel(t *testing.T) {
	for _, c := range []struct {
		user, client, model string
		want                int
	}{
		{`{}`, `{}`, "listed", knownModelCut},
		{`{}`, `{}`, "other", unknownModelCut},
		{`{"model_catalog_json":"/own.json"}`, `{}`, "listed", unknownModelCut},
		{`{"tool_output_token_limit":1000}`, `{}`, "listed", 4800},
		{`{"tool_output_token_limit":1000}`, `{"tool_output_token_limit":20000}`, "other", 96_000},
		{``, `{}`, "listed", unknownModelCut},
	} {
		s := &session{models: []string{"listed"}}
		model := settings{Model: c.model}
		got := s.cutSizeLocked(&thread{cut: cutConfigOf([]byte(c.user), []byte(c.client)), current: model, next: model})
		if got != c.want-cutMargin {
			t.Errorf("%+v gives %d", c, got)
		}
	}
}

func TestJobCannotWriteTheHeadingOfAnother(t *testing.T) {
	shared := func(first string) string {
		notices := []*notice{{outcome: outcomeOfJob("job_a", first)}, {outcome: outcomeOfJob("job_b", "failed")}}
		return describe(notices, "T", unknownModelCut)
	}
	text := shared(shared("passed")) // It prints all that it can know of such an output.
	lines := strings.Split(text, "\n")
	heading := lines[slices.Index(lines, "call id: call of job_a")-1]
	heading = strings.Replace(heading, "job_a", "job_b", 1)
	if n := strings.Count(text, "\n"+heading+"\n"); n != 1 {
		t.Fatalf("%q is there %d times:\n%s", heading, n, text)
	}
}
