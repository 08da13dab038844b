//go:build linux

package power

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/toolsidecar/toolsidecar/dyntools"
	"github.com/toolsidecar/toolsidecar/protocol"
)

// audit looks in a new runtime for all that the host was ever told, before any call is
// sent again. It reports what is missing, and returns an error if it could not look.
func (s *session) audit(ctx context.Context) error {
	if err := checkIntegrity(ctx, s.disk.statePath()); err != nil {
		return err
	}
	return errors.Join(s.auditQuestions(ctx), s.auditAnswers(ctx), s.auditOutcomes(ctx))
}

// checkIntegrity must run while the runtime has the file open. Otherwise it would do the
// runtime's recovery for it, and tidy the log away when it closes.
func checkIntegrity(ctx context.Context, path string) error {
	db, err := sql.Open("sqlite", path+"?_pragma=busy_timeout(5000)")
	if err != nil {
		return err
	}
	var verdict string
	err = db.QueryRowContext(ctx, "PRAGMA integrity_check").Scan(&verdict)
	if err == nil && verdict != "ok" {
		err = fmt.Errorf("integrity_check: %.300s", verdict)
	}
	return errors.Join(err, db.Close())
}

// auditQuestions leaves out those with an acknowledged answer, which auditAnswers finds.
func (s *session) auditQuestions(ctx context.Context) error {
	for id, q := range s.host.questions {
		if q.acknowledged {
			continue
		}
		_, err := s.runtime.Interaction(id).Wait(ctx)
		if errors.Is(err, protocol.NotFound) {
			s.report.fault(lostQuestion, "the %s of job %d is gone", q.kind, q.job.number)
		} else if err != nil {
			return err
		}
	}
	return nil
}

// auditAnswers gives each acknowledged answer again. A runtime that has that very
// answer says so, and changes nothing.
func (s *session) auditAnswers(ctx context.Context) error {
	replies := map[*question]*dyntools.Pending[protocol.Resolved]{}
	for _, q := range s.host.questions {
		if q.acknowledged {
			replies[q] = s.runtime.Answer(q.answer)
		}
	}
	for q, reply := range replies {
		resolved, err := reply.Wait(ctx)
		if err != nil && !errors.Is(err, protocol.NotFound) && !errors.Is(err, protocol.Conflict) {
			return err
		}
		if resolved.Outcome != protocol.AlreadyAccepted {
			s.report.fault(lostAnswer, "the %s of job %d: %q, %v", q.kind, q.job.number, resolved.Outcome, err)
		}
	}
	return nil
}

func (s *session) auditOutcomes(ctx context.Context) error {
	journal, err := s.readJournal(ctx)
	if err != nil {
		return err
	}
	for _, j := range s.host.jobs {
		if j.outcome != nil && !slices.ContainsFunc(journal[j.number], j.endedAs) {
			s.report.fault(lostOutcome, "job %d gave %.300q", j.number, j.outcome.Text())
		}
	}
	return nil
}

// endedAs reports whether a record holds the outcome that was delivered for the job.
func (j *job) endedAs(record protocol.CallRecord) bool {
	if record.Result == nil {
		return record.State == protocol.CallUnknown && !j.outcome.Success
	}
	// A repeat gets the stored text with a note added.
	sameText := strings.Contains(j.outcome.Text(), record.Result.Text())
	return sameText && record.Result.Success == j.outcome.Success
}

// readJournal returns the records of each job, by its number.
func (s *session) readJournal(ctx context.Context) (map[int][]protocol.CallRecord, error) {
	journal := map[int][]protocol.CallRecord{}
	var params protocol.CallListParams
	params.Limit = protocol.MaxPage
	for {
		page, err := s.runtime.Calls(params).Wait(ctx)
		if err != nil {
			return nil, err
		}
		for _, record := range page.Calls {
			number := jobNumber(record.Arguments)
			journal[number] = append(journal[number], record)
		}
		if page.NextCursor == nil {
			return journal, nil
		}
		params.Cursor = *page.NextCursor
	}
}
