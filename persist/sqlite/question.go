package sqlite

import (
	"cmp"
	"database/sql"

	"github.com/toolsidecar/toolsidecar/persist"
	"github.com/toolsidecar/toolsidecar/protocol"
)

const selectInteractions = `SELECT seq, id, call, state, reason, basis, created_at, question, answer FROM interactions `

func scanInteraction(rows *sql.Rows) (persist.Interaction, error) {
	var i persist.Interaction
	var state string
	var basis, question, answer []byte
	var created int64
	err := rows.Scan(&i.Seq, &i.ID, &i.Call, &state, &i.Reason, &basis, &created, &question, &answer)
	i.CreatedAt = moment(created)
	err = cmp.Or(err,
		scanDigest("basis", basis, &i.Basis),
		decode("question", question, &i.Question),
		decode("answer", answer, &i.Answer),
		oneOf("state", state, "open", "answered", "cancelled"),
	)
	agree := (state == "answered") == (i.Answer != nil) && (state == "cancelled") == (i.Reason != "")
	err = cmp.Or(err,
		oneOf("kind", i.Kind, protocol.KindText, protocol.KindForm, protocol.KindApproval),
		expect(agree, "its state and its answer disagree"),
	)
	if err == nil && i.Answer != nil {
		err = oneOf("action", i.Answer.Action, protocol.Submit, protocol.Deny, protocol.Dismiss)
	}
	if err != nil {
		return i, &persist.MalformedError{Record: "interaction " + i.ID, Cause: err}
	}
	return i, nil
}

func (t *tables) AddQuestion(r *persist.Record, i persist.Interaction) {
	t.AddKey(r.ID, r.Call, false) // An answer may name the call by its ids.
	t.batch.changesVersion = true
	t.write(`INSERT INTO interactions (id, call, agent, thread_id, state, basis, created_at, question)
		VALUES (?, ?, ?, ?, 'open', ?, ?, ?)`,
		i.ID, r.ID, t.agent(), r.ThreadID, i.Basis[:], i.CreatedAt.UnixMilli(), jsonColumn{i.Question})
}

func (t *tables) Questions(call int64) ([]persist.Interaction, error) {
	return all(t.session, scanInteraction, selectInteractions+`WHERE call = ? ORDER BY seq`, call)
}

func (t *tables) FindQuestions(ref persist.Reference) ([]persist.Interaction, error) {
	const byID = `WHERE agent = ? AND id = ? AND ? IN ('', thread_id)`
	const byCall = `WHERE agent = ?
		AND call IN (SELECT call FROM call_keys WHERE call_id = ? AND thread_id = ?) LIMIT 2`
	if ref.ID != "" {
		return all(t.session, scanInteraction, selectInteractions+byID, t.agent(), ref.ID, ref.ThreadID)
	}
	return all(t.session, scanInteraction, selectInteractions+byCall, t.agent(), ref.CallID, ref.ThreadID)
}

func (t *tables) AnswerQuestion(r *persist.Record, i persist.Interaction) {
	t.write(`UPDATE interactions SET state = 'answered', answer = ?, settled_at = ? WHERE seq = ?`,
		jsonColumn{i.Answer}, t.now(), i.Seq)
	if i.Answer.Remember {
		t.write(`INSERT OR REPLACE INTO approvals (agent, thread_id, basis, tool, approved_by, expires_at)
			VALUES (?, ?, ?, ?, ?, ?)`, t.agent(), r.ThreadID, i.Basis[:], r.Tool, i.Answer.By, t.expiry())
	}
}

func (t *tables) CancelQuestions(call int64, reason protocol.Reason) []string {
	return values[string](t.session, `UPDATE interactions SET state = 'cancelled', reason = ?, settled_at = ?
		WHERE call = ? AND +state = 'open' RETURNING id`, reason, t.now(), call)
}

func (t *tables) findApproval(threadID string, basis persist.Digest) string {
	t.fail(t.batch.blocked) // A write that is delayed may end it.
	return value[string](t.session, `SELECT approved_by FROM approvals
		WHERE agent = ? AND thread_id = ? AND basis = ? AND expires_at >= ?`, t.agent(), threadID, basis[:], t.now())
}

func (t *tables) listAnswers() []persist.Interaction {
	return list(t, noLimit, scanInteraction, selectInteractions+`WHERE state = 'answered' AND seq IN (
		SELECT (SELECT max(seq) FROM interactions WHERE call = calls.id) FROM calls
		WHERE state = 'ready' AND id IN (SELECT id FROM calls WHERE owner = ?1 AND state = 'ready'
			UNION ALL SELECT job_call FROM jobs WHERE job_agent = ?2 AND open AND worker = ?1))`, t.id, t.agent())
}

func (t *tables) listQuestions(c *persist.ListQuestions) []persist.OpenQuestion {
	query := selectInteractions + `INDEXED BY interactions_open WHERE ?3 = ''`
	if c.ThreadID != "" {
		query = selectInteractions + `INDEXED BY interactions_open_by_thread WHERE thread_id = ?3`
	}
	query += ` AND state = 'open' AND agent = ?1 AND seq > ?2 ORDER BY seq`
	return list(t, c.Limit, t.scanOpenQuestion, query, t.agent(), c.After, c.ThreadID)
}

func (t *tables) scanOpenQuestion(rows *sql.Rows) (q persist.OpenQuestion, err error) {
	if q.Interaction, err = scanInteraction(rows); err != nil {
		return q, err
	}
	if q.Record, err = t.Call(q.Interaction.Call); q.Record == nil && err == nil {
		err = q.Interaction.MissingCall()
	}
	return q, err
}
