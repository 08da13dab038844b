package sqlite

import (
	"cmp"
	"database/sql"
	"slices"

	"github.com/toolsidecar/toolsidecar/persist"
	"github.com/toolsidecar/toolsidecar/protocol"
)

const artifactColumns = `id, thread_id, call_id, tool, content, size, media_type, filename, created_at, metadata`

func scanArtifact(rows *sql.Rows) (a persist.Artifact, err error) {
	var blob, metadata []byte
	var created int64
	err = rows.Scan(&a.ID, &a.ThreadID, &a.CallID, &a.Tool, &blob, &a.Size, &a.MediaType, &a.Filename, &created, &metadata)
	a.CreatedAt = moment(created)
	if err := cmp.Or(err, scanDigest("content", blob, &a.Blob), decode("metadata", metadata, &a.Metadata)); err != nil {
		return persist.Artifact{}, &persist.MalformedError{Record: "artifact " + a.ID, Cause: err}
	}
	return a, nil
}

func (t *tables) addArtifact(a persist.Artifact) error {
	return t.write(`INSERT INTO artifacts (agent, `+artifactColumns+`) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ifnull(?, '{}'))`,
		t.agent(), a.ID, a.ThreadID, a.CallID, a.Tool, a.Blob[:], a.Size, a.MediaType, a.Filename,
		a.CreatedAt.UnixMilli(), jsonColumn{a.Metadata})
}

func (t *tables) findArtifact(id string) (persist.Artifact, error) {
	a, err := first(t, scanArtifact, `SELECT `+artifactColumns+` FROM artifacts WHERE id = ? AND agent = ?`, id, t.agent())
	if err == nil && a.ID == "" {
		err = noArtifact(id)
	}
	return a, err
}

func (t *tables) listArtifacts(threadID string) ([]persist.Artifact, error) {
	const query = `SELECT ` + artifactColumns + ` FROM artifacts WHERE agent = ? AND ? IN ('', thread_id) ORDER BY seq`
	return collect(t, noLimit, t.Skip, scanArtifact, query, t.agent(), threadID)
}

func (t *tables) removeArtifacts(ids []string) error {
	const named = ` FROM artifacts WHERE agent = ? AND id IN (SELECT value FROM json_each(?))`
	if err := t.Lock(); err != nil {
		return err
	}
	found, err := all(t, column[string], `SELECT id`+named, t.agent(), jsonColumn{ids})
	if err != nil {
		return err
	}
	slices.Sort(found)
	for _, id := range ids {
		if _, ok := slices.BinarySearch(found, id); !ok {
			return noArtifact(id)
		}
	}
	return t.write(`DELETE`+named, t.agent(), jsonColumn{ids})
}

func noArtifact(id string) error {
	return protocol.Errorf(protocol.NotFound, "there is no artifact %.80q", id)
}
