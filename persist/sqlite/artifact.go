package sqlite

import (
	"cmp"
	"database/sql"
	"slices"

	"github.com/toolsidecar/toolsidecar/persist"
	"github.com/toolsidecar/toolsidecar/protocol"
)

const artifactColumns = `id, thread_id, call_id, tool, content, size, media_type, filename, created_at, metadata`
const selectArtifacts = `SELECT ` + artifactColumns + ` FROM artifacts `

func scanArtifact(rows *sql.Rows) (a persist.Artifact, err error) {
	var blob, metadata []byte
	var created int64
	err = rows.Scan(&a.ID, &a.ThreadID, &a.CallID, &a.Tool, &blob, &a.Size, &a.MediaType, &a.Filename,
		&created, &metadata)
	a.CreatedAt = moment(created)
	if err := cmp.Or(err, scanDigest("content", blob, &a.Blob), decode("metadata", metadata, &a.Metadata)); err != nil {
		return persist.Artifact{}, &persist.MalformedError{Record: "artifact " + a.ID, Cause: err}
	}
	return a, nil
}

func (t *tables) addArtifact(a persist.Artifact) {
	t.write(`INSERT INTO artifacts (agent, `+artifactColumns+`)
		VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ifnull(?, '{}'))`,
		t.agent(), a.ID, a.ThreadID, a.CallID, a.Tool, a.Blob[:], a.Size, a.MediaType, a.Filename,
		a.CreatedAt.UnixMilli(), jsonColumn{a.Metadata})
}

func (t *tables) listArtifacts(c *persist.ListArtifacts) ([]persist.Artifact, error) {
	if c.ID == nil {
		const query = selectArtifacts + `WHERE agent = ? AND ? IN ('', thread_id) ORDER BY seq`
		return list(t, noLimit, scanArtifact, query, t.agent(), c.ThreadID), nil
	}
	found, err := all(t.session, scanArtifact, selectArtifacts+`WHERE id = ? AND agent = ?`, c.ID, t.agent())
	if err == nil && found == nil {
		err = noArtifact(*c.ID)
	}
	return found, err
}

func (t *tables) removeArtifacts(ids []string) error {
	const named = ` FROM artifacts WHERE agent = ? AND id IN (SELECT value FROM json_each(?))`
	t.Lock()
	found := values[string](t.session, `SELECT id`+named, t.agent(), jsonColumn{ids})
	slices.Sort(found)
	for _, id := range ids {
		if _, ok := slices.BinarySearch(found, id); !ok {
			return noArtifact(id)
		}
	}
	t.write(`DELETE`+named, t.agent(), jsonColumn{ids})
	return nil
}

func noArtifact(id string) error {
	return protocol.Errorf(protocol.NotFound, "there is no artifact %.80q", id)
}
