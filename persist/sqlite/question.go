package sqlite

import (
	"cmp"
	"database/sql"

	"github.com/toolsidecar/toolsidecar/persist"
	"github.com/toolsidecar/toolsidecar/protocol"
)

const selectInteractions = `SELECT seq, id, call, state, reason, basis, created_at, coalesce(settled_at, 0),
	question, answer FROM interactions `

func scanInteraction(rows *sql.Rows) (persist.Interaction, error) {
	var i persist.Interaction
	var state string
	var basis, question, answer []byte
	var created, settled int64
	err := rows.Scan(&i.Seq, &i.ID, &i.Call, &state, &i.Reason, &basis, &created, &settled, &question, &answer)
	i.CreatedAt = moment(created)
	if settled != 0 {
		i.SettledAt = moment(settled)
	}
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
		t.remember(r, i)
	}
}

func (t *tables) CancelQuestions(call int64, reason protocol.Reason) []string {
	return values[string](t.session, `UPDATE interactions SET state = 'cancelled', reason = ?, settled_at = ?
		WHERE call = ? AND +state = 'open' RETURNING id`, reason, t.now(), call)
}

func (t *tables) listAnswers() []persist.Interaction {
	return list(t, noLimit, scanInteraction, selectInteractions+`WHERE state = 'answered' AND seq IN (
		SELECT (SELECT max(seq) FROM interactions WHERE call = calls.id) FROM calls
		WHERE state = 'ready' AND id IN (SELECT id FROM calls WHERE owner = ?1 AND state = 'ready'
			UNION ALL SELECT job_call FROM jobs WHERE job_agent = ?2 AND open AND worker = ?1))`, t.id, t.agent())
}

func (t *tables) listQuestions(c *persist.ListQuestions) []persist.OpenQuestion {
	agent := t.listedAgent(c.Agent)
	from := `INDEXED BY interactions_open_by_thread WHERE agent = ?1 AND thread_id = ?3`
	switch {
	case agent == "":
		from = `INDEXED BY interactions_open_of_all WHERE ?1 = '' AND ?3 IN ('', thread_id)`
	case c.ThreadID == "":
		from = `INDEXED BY interactions_open WHERE agent = ?1 AND ?3 = ''`
	}
	query := selectInteractions + from + ` AND state = 'open' AND seq > ?2 ORDER BY seq`
	return list(t, c.Limit, t.scanOpenQuestion, query, agent, c.After, c.ThreadID)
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
