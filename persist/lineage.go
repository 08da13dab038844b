package persist

import (
	"cmp"
	"time"
)

// lineageOfThread is the lineage of the thread ?3 of the agent ?1. A lineage is
// named for its first thread.
const lineageOfThread = `coalesce((SELECT lineage FROM threads WHERE agent = ?1 AND id = ?3), ?3)`

// withSubAgents begins a query that has the table "family": the thread ?3 of the
// agent ?1, its sub-agents, and theirs.
const withSubAgents = `WITH RECURSIVE family (id) AS (SELECT ?3 UNION
	SELECT threads.id FROM family CROSS JOIN threads WHERE agent = ?1 AND parent = family.id AND parent != '') `

func (tx *Tx) lineageOf(threadID string) (string, error) {
	return first(all(tx, column[string], `SELECT `+lineageOfThread, tx.agent(), nil, threadID))
}

// joinLineage puts a stored thread into the lineage of the thread that it came
// from. A host may say so late, so its calls and descendants move with it.
func (tx *Tx) joinLineage(t Thread) error {
	source := cmp.Or(t.Parent, t.ForkedFrom)
	if source == "" {
		return nil
	}
	err := tx.write(`UPDATE threads SET joined_ns = ? WHERE agent = ? AND id = ? AND joined_ns = 0`,
		time.Now().UnixNano(), tx.agent(), t.ID)
	if err != nil {
		return err
	}
	from, err := tx.lineageOf(t.ID)
	if err != nil {
		return err
	}
	to, err := tx.lineageOf(source)
	if err != nil || from == to {
		return err
	}
	err = tx.write(`UPDATE calls SET lineage = ?3 WHERE agent = ?1
		AND thread_id IN (SELECT id FROM threads WHERE agent = ?1 AND lineage = ?2)`, tx.agent(), from, to)
	if err != nil {
		return err
	}
	return tx.write(`UPDATE threads SET lineage = ?3 WHERE agent = ?1 AND lineage = ?2`, tx.agent(), from, to)
}
