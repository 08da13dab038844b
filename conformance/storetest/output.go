package storetest

import (
	"fmt"
	"io"
	"testing"
	"time"

	"github.com/toolsidecar/toolsidecar/persist"
	"github.com/toolsidecar/toolsidecar/protocol"
)

func outputTests() []test {
	return []test{
		outputIsReadWhileItGrowsAndLosesParts,
		outputIsFoundOnlyInItsLineage,
		latestOutputIsTheListedOneThatEndedLast,
		outputOfAJobIsLatestUnlessInterrupted,
		oldestOutputsMakeRoomButNotGrowingOnes,
		outputOfADeadWriterStaysOnlyIfShared,
		outputLastsForTheRetention,
		sweepRemovesPartsThatHaveNoRecord,
		pathNamesNoOutput,
	}
}

const ampleTotal = 1 << 30

func (p *Process) appendPart(id string, start persist.OutputPlace, text string) {
	p.t.Helper()
	part, err := p.AppendOutput(id, start)
	Check(p.t, err)
	_, err = io.WriteString(part, text)
	Check(p.t, err)
	Check(p.t, part.Close())
}

// keepOutput stores an output of ten bytes.
func (p *Process) keepOutput(output persist.Output, total int64) {
	p.t.Helper()
	p.appendPart(output.ID, persist.OutputPlace{}, "0123456789")
	output.Size = 10
	output.Stored = 10
	p.Do(&persist.SaveOutput{Output: output, Total: total})
}

// partsOf describes each part of an output as BYTES-NEWLINES:TEXT.
func (p *Process) partsOf(id string) (described []string) {
	p.t.Helper()
	parts, err := p.OpenOutput(id)
	Check(p.t, err)
	for _, part := range parts {
		text, err := io.ReadAll(io.NewSectionReader(part, 0, part.Size))
		Check(p.t, err)
		Check(p.t, part.Close())
		described = append(described, fmt.Sprintf("%d-%d:%s", part.Start.Bytes, part.Start.Newlines, text))
	}
	return described
}

// findOutput returns the zero Output if there is none.
func (p *Process) findOutput(id, thread string) persist.Output {
	p.t.Helper()
	find := Get(p, &persist.FindOutput{ID: id, ThreadID: thread})
	Equal(p.t, find.Found, find.Output.ID != "")
	return find.Output
}

func outputIsReadWhileItGrowsAndLosesParts(t *testing.T, p *Process) {
	reader := p.Peer()
	middle := persist.OutputPlace{Bytes: 9, Newlines: 1}
	p.appendPart("out_a", persist.OutputPlace{}, "first")
	Equal(t, reader.partsOf("out_a"), []string{"0-0:first"})
	p.appendPart("out_a", persist.OutputPlace{}, " on\n")
	p.appendPart("out_a", middle, "x\n")
	p.appendPart("out_a", persist.OutputPlace{Bytes: 11, Newlines: 2}, "last")
	Equal(t, reader.partsOf("out_a"), []string{"0-0:first on\n", "9-1:x\n", "11-2:last"})
	Check(t, p.RemoveOutputPart("out_a", middle))
	Equal(t, reader.partsOf("out_a"), []string{"0-0:first on\n", "11-2:last"})
}

func outputIsFoundOnlyInItsLineage(t *testing.T, p *Process) {
	want := persist.Output{ID: "out_a", ThreadID: "source", Tool: "test", Size: 10, Stored: 10, Listed: true}
	p.keepOutput(want, ampleTotal)
	p.putThread(persist.Thread{ID: "fork", ForkedFrom: "source"})
	p.putThread(persist.Thread{ID: "agent", Parent: "fork"})
	for _, thread := range []string{"", "source", "fork", "agent"} {
		Equal(t, p.Peer().findOutput("out_a", thread), want)
	}
	Equal(t, p.findOutput("", "agent"), want)
	for _, id := range []string{"out_a", ""} {
		Equal(t, p.findOutput(id, "stranger"), persist.Output{})
		Equal(t, p.Peer(otherAgent).findOutput(id, "source"), persist.Output{})
	}
}

func latestOutputIsTheListedOneThatEndedLast(t *testing.T, p *Process) {
	slow := persist.Output{ID: "out_slow", ThreadID: "t", Growing: true}
	p.keepOutput(slow, ampleTotal)
	Equal(t, p.findOutput("", "t").ID, "")
	p.keepOutput(persist.Output{ID: "out_quick", ThreadID: "t", Listed: true}, ampleTotal)
	p.keepOutput(persist.Output{ID: "out_unlisted", ThreadID: "t"}, ampleTotal)
	p.keepOutput(persist.Output{ID: "out_other", ThreadID: "other", Listed: true}, ampleTotal)
	Equal(t, p.findOutput("", "t").ID, "out_quick")
	slow.Growing = false
	slow.Listed = true
	p.Do(&persist.SaveOutput{Output: slow, Total: ampleTotal})
	Equal(t, p.findOutput("", "t").ID, "out_slow")
	p.Do(&persist.DropOutput{ID: "out_slow"})
	Equal(t, p.findOutput("", "t").ID, "out_quick")
	Equal(t, p.partsOf("out_slow"), nil)
}

func outputOfAJobIsLatestUnlessInterrupted(t *testing.T, p *Process) {
	c := background(Named("a"))
	p.Do(startingJob(c, 1))
	empty := persist.Output{ID: "out_a", ThreadID: "thread", Tool: c.Tool, Shared: true}
	Equal(t, p.findOutput("out_a", "thread"), empty)
	Equal(t, p.findOutput("out_a", "stranger"), persist.Output{})
	p.keepOutput(persist.Output{ID: "out_a", ThreadID: "thread", Growing: true, Shared: true}, ampleTotal)
	Equal(t, p.findOutput("", "thread").ID, "")
	p.Do(promoting(c))
	Equal(t, p.findOutput("", "thread").ID, "out_a")
	p.Do(stoppingThread(protocol.ReasonInterrupted, c.TurnID))
	Equal(t, p.findOutput("", "thread").ID, "")
	Equal(t, p.findOutput("out_a", "thread").Size, 10)
}

func oldestOutputsMakeRoomButNotGrowingOnes(t *testing.T, p *Process) {
	const total = 30
	p.Peer().keepOutput(persist.Output{ID: "out_job", Growing: true, Shared: true}, total)
	for _, id := range []string{"out_a", "out_b", "out_c"} {
		p.Peer().keepOutput(persist.Output{ID: id}, total)
	}
	for id, removed := range map[string]bool{"out_job": false, "out_a": true, "out_b": false, "out_c": false} {
		Equal(t, p.findOutput(id, "").Removed, removed)
		Equal(t, p.partsOf(id) == nil, removed)
	}
	p.keepOutput(persist.Output{ID: "out_d"}, 1)
	for id, removed := range map[string]bool{"out_job": false, "out_b": true, "out_c": true, "out_d": false} {
		Equal(t, p.findOutput(id, "").Removed, removed)
	}
}

func outputOfADeadWriterStaysOnlyIfShared(t *testing.T, p *Process) {
	p.keepOutput(persist.Output{ID: "out_job", Growing: true, Shared: true}, ampleTotal)
	p.keepOutput(persist.Output{ID: "out_call", Growing: true}, ampleTotal)
	p.appendPart("out_job", persist.OutputPlace{}, "more")
	other := p.Peer()
	other.Do(&persist.Prune{})
	Equal(t, other.findOutput("out_call", "").Growing, true)
	p.Die()
	Equal(t, other.findOutput("out_job", "").Growing, false)
	other.Do(&persist.Prune{})
	Equal(t, other.findOutput("out_job", ""), persist.Output{ID: "out_job", Size: 14, Stored: 14, Shared: true})
	Equal(t, other.findOutput("out_call", ""), persist.Output{})
	Equal(t, other.partsOf("out_call"), nil)
}

func outputLastsForTheRetention(t *testing.T, p *Process) {
	p.keepOutput(persist.Output{ID: "out_a"}, ampleTotal)
	p.keepOutput(persist.Output{ID: "out_job", Growing: true, Shared: true}, ampleTotal)
	p.Later = Retention - time.Minute
	p.Do(&persist.Prune{})
	Equal(t, p.findOutput("out_a", "").ID, "out_a")
	p.Later = Retention + time.Minute
	p.Do(&persist.Prune{})
	Equal(t, p.findOutput("out_a", ""), persist.Output{})
	Equal(t, p.partsOf("out_a"), nil)
	p.keepOutput(persist.Output{ID: "out_b"}, ampleTotal)
	p.keepOutput(persist.Output{ID: "out_c"}, 30) // What has expired no longer counts.
	Equal(t, p.findOutput("out_b", "").Removed, false)
	Equal(t, len(p.partsOf("out_job")), 1)
}

func sweepRemovesPartsThatHaveNoRecord(t *testing.T, p *Process) {
	p.keepOutput(persist.Output{ID: "out_named"}, ampleTotal)
	release, err := p.HoldOutputs()
	Check(t, err)
	p.appendPart("out_stray", persist.OutputPlace{}, "text")
	sweeper := p.Peer(otherAgent)
	Check(t, sweeper.SweepOutputs(t.Context()))
	Equal(t, len(p.partsOf("out_stray")), 1)
	release()
	Check(t, sweeper.SweepOutputs(t.Context()))
	Equal(t, p.partsOf("out_stray"), nil)
	Equal(t, len(p.partsOf("out_named")), 1)
}

func pathNamesNoOutput(t *testing.T, p *Process) {
	p.keepOutput(persist.Output{ID: "out_a"}, ampleTotal)
	for _, id := range []string{"out_a/", "out_b/../out_a", "./out_a", "out_", "out_a\x00", ".", "out_%"} {
		Equal(t, p.findOutput(id, ""), persist.Output{})
		Equal(t, p.partsOf(id), nil)
	}
}
