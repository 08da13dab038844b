package persist

import (
	"cmp"
	"database/sql"

	"github.com/toolsidecar/toolsidecar/protocol"
)

// Artifact is the record of a file that a tool has kept.
type Artifact struct {
	protocol.Artifact
	Content Digest
}

// AddArtifact stores a record, whose content was put under a [Hold].
func (tx *Tx) AddArtifact(a Artifact) error {
	metadata, err := encode(&a.Metadata)
	if err != nil {
		return err
	}
	return tx.write(`INSERT INTO artifacts (id, agent, thread_id, call_id, tool, content, size, media_type, filename, created_at, metadata)
		VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)`,
		a.ID, tx.agent(), a.ThreadID, a.CallID, a.Tool, a.Content[:], a.Size, a.MediaType, a.Filename, a.CreatedAt.UnixMilli(), metadata)
}

const selectArtifacts = `SELECT id, thread_id, call_id, tool, content, size, media_type, filename, created_at, metadata FROM artifacts `

// Artifact returns a record, or fails as [protocol.NotFound].
func (tx *Tx) Artifact(id string) (Artifact, error) {
	a, err := first(all(tx, scanArtifact, selectArtifacts+`WHERE id = ? AND agent = ?`, id, tx.agent()))
	if err == nil && a.ID == "" {
		err = noArtifact(id)
	}
	return a, err
}

// Artifacts returns a thread's records, or with "" all, oldest first. It passes
// over malformed ones.
func (tx *Tx) Artifacts(threadID string) ([]Artifact, error) {
	return wellFormed(tx, noLimit, scanArtifact, selectArtifacts+`WHERE agent = ? AND ? IN ('', thread_id) ORDER BY seq`, tx.agent(), threadID)
}

// RemoveArtifact removes a record, or fails as [protocol.NotFound]. Its content
// stays until a [Store.Sweep].
func (tx *Tx) RemoveArtifact(id string) error {
	if err := tx.lock(); err != nil {
		return err
	}
	removed, err := all(tx, column[int64], `DELETE FROM artifacts WHERE id = ? AND agent = ? RETURNING seq`, id, tx.agent())
	if err == nil && len(removed) == 0 {
		err = noArtifact(id)
	}
	return err
}

func noArtifact(id string) error {
	return protocol.Errorf(protocol.NotFound, "there is no artifact %.80q", id)
}

func scanArtifact(rows *sql.Rows) (a Artifact, err error) {
	var content, metadata []byte
	var created int64
	err = rows.Scan(&a.ID, &a.ThreadID, &a.CallID, &a.Tool, &content, &a.Size, &a.MediaType, &a.Filename, &created, &metadata)
	a.CreatedAt = moment(created)
	if err = cmp.Or(err, scanDigest("content", content, &a.Content), decode("metadata", metadata, &a.Metadata)); err != nil {
		return Artifact{}, &malformedError{"artifact " + a.ID, err}
	}
	return a, nil
}
