package sqlite

import (
	"crypto/rand"
	"database/sql"
	"strings"

	"github.com/toolsidecar/toolsidecar/persist"
	"github.com/toolsidecar/toolsidecar/protocol"
)

// remember keeps an answered approval for its call's thread.
func (t *tables) remember(r *persist.Record, i persist.Interaction) {
	id := protocol.ApprovalPrefix + strings.ToLower(rand.Text()[:12])
	basis := persist.Limit(i.Basis, i.Values)
	t.write(`INSERT OR REPLACE INTO approvals
		(id, agent, thread_id, basis, tool, covers, approved_by, approved_at, expires_at)
		VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)`,
		id, t.agent(), r.ThreadID, basis[:], r.Tool, i.Approval.Covers, i.Answer.By, t.now(), t.expiry())
}

func (t *tables) findApproval(threadID string, basis persist.Digest) string {
	t.fail(t.batch.blocked) // A write that is delayed may end it.
	return value[string](t.session, `SELECT approved_by FROM approvals
		WHERE agent = ? AND thread_id = ? AND basis = ? AND expires_at >= ?`, t.agent(), threadID, basis[:], t.now())
}

const (
	approvalColumns = `seq, id, agent, thread_id, tool, covers, approved_by, coalesce(approved_at, 0), expires_at`
	// pickedApprovals takes the parameters of approvalArgs.
	pickedApprovals = ` FROM approvals
		WHERE ?1 IN ('', id) AND ?2 IN ('', agent) AND ?3 IN ('', thread_id) AND ?4 IN ('', tool) AND +expires_at >= ?5`
)

func (t *tables) approvalArgs(f protocol.ApprovalFilter) []any {
	return []any{f.ID, t.listedAgent(f.Agent), f.ThreadID, f.Tool, t.now()}
}

// scanApproval finds no record malformed, since the table is strict and holds no JSON.
func (t *tables) scanApproval(rows *sql.Rows) (a persist.Approval, _ error) {
	var approved, expires int64
	t.fail(rows.Scan(&a.Seq, &a.ID, &a.Agent, &a.ThreadID, &a.Tool, &a.Covers, &a.ApprovedBy, &approved, &expires))
	if approved != 0 {
		a.ApprovedAt = moment(approved)
	}
	a.ExpiresAt = moment(expires)
	return a, nil
}

func (t *tables) listApprovals(c *persist.ListApprovals) []persist.Approval {
	const query = `SELECT ` + approvalColumns + pickedApprovals + ` AND seq > ?6 ORDER BY seq`
	return list(t, c.Limit, t.scanApproval, query, append(t.approvalArgs(c.Filter), c.After)...)
}

func (t *tables) forgetApprovals(filter protocol.ApprovalFilter) []persist.Approval {
	t.Lock()
	query := `DELETE` + pickedApprovals
	// An index serves this case, since each thread that is deleted needs it.
	if t.listedAgent(filter.Agent) != "" && filter.ThreadID != "" {
		query += ` AND agent = ?2 AND thread_id = ?3`
	}
	return list(t, noLimit, t.scanApproval, query+` RETURNING `+approvalColumns, t.approvalArgs(filter)...)
}
