package proxy

import (
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/toolsidecar/toolsidecar/protocol"
	"github.com/toolsidecar/toolsidecar/rpc/internal/wire"
)

// reportsOnJobs reports whether a tool's result is a [jobReport].
func reportsOnJobs(tool string) bool {
	return tool == protocol.ToolJobStatus || tool == protocol.ToolJobStop
}

// jobReport is the result of job_status or job_stop. It is about one job, or else has a list.
type jobReport struct {
	Job      string             `json:"job,omitempty"`
	Status   protocol.CallState `json:"status,omitempty"`
	Tool     string             `json:"tool,omitempty"`
	Note     string             `json:"note,omitempty"`
	Progress string             `json:"progress,omitempty"`
	// Success and Result are set if the report gives the job's outcome.
	Success *bool          `json:"success,omitzero"`
	Result  jsontext.Value `json:"result,omitzero"`
	Jobs    []jobReport    `json:"jobs,omitzero"`
}

// readJobReport reads the last line of a result. Those before it, the lead, name kept outputs.
func readJobReport(text string) (lead string, report jobReport, err error) {
	start := strings.LastIndexByte(text, '\n') + 1
	report, err = wire.Decode[jobReport]([]byte(text[start:]))
	return text[:start], report, err
}

// jobsReportedIn returns the jobs whose outcomes a result of job_status or job_stop gives.
func jobsReportedIn(text string) (ids []string) {
	_, report, err := readJobReport(text)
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

// without returns a report that only points to the outcomes of those jobs.
func (r jobReport) without(ids []string) jobReport {
	if slices.Contains(ids, r.Job) {
		r.Success = nil
		r.Result = nil
		r.Note = "Its outcome is given to you in a separate output."
	}
	for i, listed := range r.Jobs {
		r.Jobs[i] = listed.without(ids)
	}
	return r
}

// withoutSentOutcomes takes out of a report the outcomes that Codex has been sent for this
// very step, since those cannot be taken back.
func (t *thread) withoutSentOutcomes(result protocol.CallResult) (rest protocol.CallResult, changed bool) {
	text := result.Text()
	reported := jobsReportedIn(text)
	sent := slices.DeleteFunc(slices.Clone(reported), func(id string) bool {
		n := t.outcomeOf(id)
		return n == nil || n.stage == noticeQueued
	})
	if len(sent) == 0 {
		return result, false
	}
	lead, report, _ := readJobReport(text) // It has just been read.
	shorter := string(wire.Encode(report.without(sent)))
	if len(sent) == len(reported) {
		items := []protocol.ContentItem{protocol.TextItem(shorter)}
		return protocol.CallResult{Success: true, ContentItems: items}, true
	}
	isText := func(item protocol.ContentItem) bool { return item.Text != nil }
	media := slices.DeleteFunc(slices.Clone(result.ContentItems), isText)
	items := slices.Insert(media, 0, protocol.TextItem(lead+shorter))
	return protocol.CallResult{Success: true, ContentItems: items}, true
}

// isBeingReported reports whether a job's outcome is in a result that the model has yet to read.
func (t *thread) isBeingReported(jobID string) bool {
	gives := func(c *call) bool { return slices.Contains(c.reportedJobs, jobID) }
	return slices.ContainsFunc(t.calls, gives) || slices.ContainsFunc(t.unread, gives)
}
