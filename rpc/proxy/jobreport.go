package proxy

import (
	"slices"
	"strings"

	"github.com/toolsidecar/toolsidecar/protocol"
	"github.com/toolsidecar/toolsidecar/rpc/internal/wire"
)

// jobReport is the result of job_status or job_stop, less the outcomes that it gives. It is
// about one job, or else has a list.
type jobReport struct {
	Job      string             `json:"job,omitempty"`
	Status   protocol.CallState `json:"status,omitempty"`
	Tool     string             `json:"tool,omitempty"`
	Note     string             `json:"note,omitempty"`
	Progress string             `json:"progress,omitempty"`
	// Success is set if the report gives the job's outcome.
	Success *bool       `json:"success,omitzero"`
	Jobs    []jobReport `json:"jobs,omitzero"`
}

// readJobReport reads the last line of a result. Those before it name kept outputs.
func readJobReport(text string) (jobReport, error) {
	return wire.Decode[jobReport]([]byte(text[strings.LastIndexByte(text, '\n')+1:]))
}

// jobsReportedIn returns the jobs whose outcomes a result of job_status or job_stop gives.
func jobsReportedIn(text string) (ids []string) {
	report, err := readJobReport(text)
	if err != nil {
		return nil
	}
	for _, r := range append(report.Jobs, report) {
		if r.Success != nil && r.Status.Ended() && strings.HasPrefix(r.Job, protocol.JobPrefix) {
			ids = append(ids, r.Job)
		}
	}
	return ids
}

// withoutOutcomes returns a report that only points to the outcomes.
func (r jobReport) withoutOutcomes() jobReport {
	if r.Success != nil {
		r.Success = nil
		r.Note = "Its outcome is given to you in a separate output."
	}
	for i, listed := range r.Jobs {
		r.Jobs[i] = listed.withoutOutcomes()
	}
	return r
}

// withoutSentOutcomes reports whether Codex has been sent, for this very step, all the
// outcomes that a result gives. Those cannot be taken back, so it returns the result without them.
func (t *thread) withoutSentOutcomes(result protocol.CallResult) (protocol.CallResult, bool) {
	unsent := func(id string) bool {
		n := t.outcomeOf(id)
		return n == nil || n.stage == noticeQueued
	}
	if len(result.EndedJobs) == 0 || slices.ContainsFunc(result.EndedJobs, unsent) {
		return result, false
	}
	text := result.Text()
	report, err := readJobReport(text)
	if err != nil || len(jobsReportedIn(text)) == 0 {
		return result, false
	}
	rest := protocol.TextItem(string(wire.Encode(report.withoutOutcomes())))
	return protocol.CallResult{Success: true, ContentItems: []protocol.ContentItem{rest}}, true
}
