package inbox

import (
	"cmp"
	"errors"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/toolsidecar/toolsidecar/protocol"
	"github.com/toolsidecar/toolsidecar/rpc/internal/httpdoor"
)

const (
	jobsPerPage = 20
	// A list has at most this much of the end of a running job's output.
	tailBytes = 2 << 10
	tailLines = 6
	// maxPiece bounds the output in one reply.
	maxPiece = 128 << 10
)

// listedJob is a job in the list.
type listedJob struct {
	protocol.Job
	Tail string
}

// jobs lists the jobs that go on, oldest first, and then those that have ended, latest first.
func (h *handler) jobs(r request, p *page) (string, error) {
	start, err := strconv.Atoi(cmp.Or(p.Query.Get("cursor"), "0"))
	if err != nil || start < 0 {
		return "", protocol.Errorf(protocol.InvalidInput, "there is no such page of jobs")
	}
	list, err := h.rt.Jobs(protocol.JobListParams{Agent: p.Query.Get("agent")}).Wait(r.Context())
	if err != nil {
		return "", err
	}
	slices.SortStableFunc(list.Jobs, compareJobs)
	jobs := list.Jobs[min(start, len(list.Jobs)):]
	if len(jobs) > jobsPerPage {
		jobs = jobs[:jobsPerPage]
		p.Next = new(strconv.Itoa(start + jobsPerPage))
	}
	listed := make([]listedJob, len(jobs))
	for i, job := range jobs {
		listed[i].Job = job
		if !job.State.Ended() {
			p.follows = true
			listed[i].Tail = h.tailOf(r, job.ID)
		}
	}
	p.Title = "Jobs"
	p.Data = listed
	return "jobs", nil
}

func compareJobs(a, b protocol.Job) int {
	switch {
	case a.State.Ended() == b.State.Ended():
		return b.EndedAt.Compare(a.EndedAt)
	case a.State.Ended():
		return 1
	}
	return -1
}

// tailOf returns "" for an output that cannot be read. The job's own page says why.
func (h *handler) tailOf(r request, id string) string {
	piece, _ := h.rt.OutputSince(r.Context(), id, 0, tailBytes)
	lines := strings.Split(strings.TrimSuffix(piece.Lines+piece.Rest, "\n"), "\n")
	return strings.Join(lines[max(len(lines)-tailLines, 0):], "\n")
}

func (h *handler) job(r request, p *page) (string, error) {
	job, err := h.rt.Job(r.PathValue("id")).Wait(r.Context())
	p.Title = job.Tool
	p.Data = job
	return "job", err
}

// output responds with what a job has printed since the byte "at".
func (h *handler) output(w http.ResponseWriter, r request) error {
	at, err := strconv.ParseInt(cmp.Or(r.Form.Get("at"), "0"), 10, 64)
	if err != nil {
		return protocol.Errorf(protocol.InvalidInput, "at must be a number of bytes")
	}
	piece, err := h.rt.OutputSince(r.Context(), r.PathValue("id"), at, maxPiece)
	if err != nil && !errors.Is(err, protocol.NotFound) { // A job may have no output yet.
		return err
	}
	httpdoor.Send(w, http.StatusOK, "application/json", struct {
		Lines   string `json:"lines"`
		Rest    string `json:"rest"`
		Skipped bool   `json:"skipped"`
		Next    int64  `json:"next"`
	}{piece.Lines, piece.Rest, piece.Skipped, max(piece.Next, at)})
	return nil
}

func (h *handler) stopJob(w http.ResponseWriter, r request) error {
	job, err := h.rt.StopJob(protocol.JobStopParams{ID: r.PathValue("id"), By: r.by()}).Wait(r.Context())
	if err != nil {
		return err
	}
	if job.State.Ended() && job.Reason != protocol.ReasonJobStopped {
		return done(w, "The job had already ended.")
	}
	return done(w, "The job is stopped.")
}
