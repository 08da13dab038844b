package sqlite

import "github.com/toolsidecar/toolsidecar/protocol"

const oneProgram = ` WHERE agent = ? AND thread_id = ? AND call_id = ?`

func (t *tables) startProgram(p protocol.ProgramStart) {
	t.write(`INSERT INTO programs (agent, thread_id, call_id, turn_id, completed, expires_at)
		VALUES (?, ?, ?, ?, 0, ?)
		ON CONFLICT DO UPDATE SET turn_id = excluded.turn_id, expires_at = max(expires_at, excluded.expires_at)`,
		t.agent(), p.ThreadID, p.CallID, p.TurnID, t.expiry())
}

func (t *tables) Program(threadID, callID string) (found, completed bool) {
	rows := values[bool](t.session, `SELECT completed FROM programs`+oneProgram, t.agent(), threadID, callID)
	return len(rows) > 0, len(rows) > 0 && rows[0]
}

func (t *tables) CompleteProgram(threadID, callID string) {
	t.write(`UPDATE programs SET completed = 1, expires_at = max(expires_at, ?)`+oneProgram,
		t.expiry(), t.agent(), threadID, callID)
}

func (t *tables) DropPrograms(threadID, turnID string) {
	const open = `FROM programs INDEXED BY programs_open
		WHERE agent = ? AND thread_id = ? AND NOT completed AND ? IN ('', turn_id)`
	if value[bool](t.session, `SELECT 1 `+open+` LIMIT 1`, t.agent(), threadID, turnID) {
		t.write(`DELETE `+open, t.agent(), threadID, turnID)
	}
}

func (t *tables) AddStep(call int64, step []byte) {
	t.write(`INSERT INTO program_steps (call, step) VALUES (?, coalesce(?, x''))`, call, step)
}

func (t *tables) Steps(call int64) [][]byte {
	return values[[]byte](t.session, `SELECT step FROM program_steps WHERE call = ? ORDER BY seq`, call)
}

func (t *tables) DropSteps(call int64) { t.write(`DELETE FROM program_steps WHERE call = ?`, call) }
