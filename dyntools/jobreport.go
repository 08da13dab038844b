package dyntools

import (
	"encoding/base64"
	"encoding/json"
	"slices"
	"strings"

	"github.com/toolsidecar/toolsidecar/persist"
	"github.com/toolsidecar/toolsidecar/protocol"
)

// jobReport is what job_status and job_stop say of one job.
type jobReport struct {
	Job    string             `json:"job"`
	Status protocol.CallState `json:"status"`
	Tool   string             `json:"tool"`
	Note   string             `json:"note,omitempty"`
	// Progress and Output are for a job that runs.
	Progress string `json:"progress,omitempty"`
	Output   string `json:"output,omitempty"`
	// Success and Result are its outcome. Result is its JSON value, or else its text.
	Success *bool           `json:"success,omitzero"`
	Result  json.RawMessage `json:"result,omitzero"`

	lead  string // It is the line of its kept output, if Result is cut.
	media []Content
}

// These sizes count bytes of JSON, which may be several times those of a text.
const (
	// reportRoom is the size of a result that no host cuts, less a margin for one job's other members.
	reportRoom = 9000
	// leastRoom is what the first outcome of a list gets, however long the list is.
	leastRoom = 2000
)

func newReport(job persist.ListedJob) jobReport {
	wire := wireJob(job)
	report := jobReport{Job: wire.ID, Status: wire.State, Tool: wire.Tool, Progress: brief([]byte(wire.Progress))}
	if wire.State == protocol.CallWaiting {
		report.Note = "It waits for a person's answer to its question."
	}
	return report
}

// reportJob returns the result for one job: its outcome, or else its output so far.
func (x *execution) reportJob(job persist.ListedJob, note string) (Result, error) {
	report := newReport(job)
	if job.Open() {
		var kept *protocol.KeptOutput
		report.Output, kept = x.rt.outputEnd(protocol.OutputID(job.Job.ID), outputSoFar)
		if isCut(report.Output, kept) {
			note = describeCut(kept)
		}
	} else {
		x.rt.addOutcome(&report, job.Record, reportRoom)
		x.live.Tell(job.Record)
	}
	report.Note = strings.TrimSpace(report.Note + " " + note)
	return reportResult(report, report)
}

// jobList is what job_status says if it is given no job.
type jobList struct {
	Jobs []jobReport `json:"jobs"`
}

// reportJobs lists jobs, with as many of the outcomes that are news as fit, and at least one.
func (x *execution) reportJobs(jobs []persist.ListedJob) (Result, error) {
	reports := make([]jobReport, len(jobs))
	for i, job := range jobs {
		reports[i] = newReport(job)
		if x.isNews(job) || !job.Open() && job.ThreadID != x.call.ThreadID {
			reports[i].Note = "Ask for this job by its id to get its outcome."
		}
	}
	bare, _ := encodeValue(jobList{reports}) // It has only strings.
	room := max(reportRoom-len(bare), leastRoom)
	used := 0
	for i, job := range jobs {
		if !x.isNews(job) {
			continue
		}
		whole := newReport(job)
		x.rt.addOutcome(&whole, job.Record, room)
		size := len(whole.lead) + len(whole.Result)
		if used == 0 || used+size <= room {
			used += size
			reports[i] = whole
			x.live.Tell(job.Record)
		}
	}
	return reportResult(jobList{reports}, reports...)
}

// addOutcome gives a report how its job ended. Of a kept text that needs more room, it gives the start and the end.
func (rt *Runtime) addOutcome(report *jobReport, r *persist.Record, room int) {
	result := rt.withOutputSoFar(rt.shaper.withBlobs(r, true), r).Result
	report.Success = &result.Success
	report.Note = editNote(r.Edited)
	for _, item := range result.Items {
		if mediaType, encoded := item.Media(); item.Text == nil {
			data, _ := base64.StdEncoding.DecodeString(encoded) // The runtime has encoded it.
			report.media = append(report.media, Content{MediaType: mediaType, Data: data})
		}
	}
	text := textOf(result)
	if len(result.Items) == 0 && result.Structured != nil {
		report.Result = result.Structured
	} else {
		report.Result, _ = encodeValue(text) // It is valid text.
	}
	if kept := result.Kept; kept != nil && (len(report.Result) > room || strings.HasPrefix(text, kept.Line())) {
		report.lead = kept.Line()
		report.Result = excerpt(strings.TrimPrefix(text, report.lead), room)
	}
}

// excerpt returns a text as a JSON string that fits in room. It leaves out the middle if need be.
func excerpt(text string, room int) json.RawMessage {
	encoded, _ := encodeValue(text) // It is valid text.
	for size := len(text); len(encoded) > room; {
		size = int(int64(size) * int64(room) / int64(len(encoded)))
		start := text[:size/4]
		end := text[len(text)-size*3/4:]
		encoded, _ = encodeValue(strings.ToValidUTF8(start+"\n[...]\n"+end, ""))
	}
	return encoded
}

// reportResult returns a value as JSON. If its reports are cut or have media, that is text,
// which begins with the lines of their kept outputs.
func reportResult(value any, reports ...jobReport) (Result, error) {
	encoded, err := encodeValue(value)
	var lead string
	var media []Content
	for _, report := range reports {
		lead += report.lead
		media = append(media, report.media...)
	}
	if lead == "" && media == nil {
		return JSON(encoded), err
	}
	return Result{Content: slices.Insert(media, 0, Content{Text: lead + string(encoded)})}, err
}
