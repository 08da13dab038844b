package index

import (
	"context"
	"encoding/binary"
	"fmt"
	"slices"
)

// maxDimensions is twice what the largest common models give.
const maxDimensions = 8192

// Unembedded returns at most limit of the passages that still need a vector.
func (d *Draft) Unembedded(limit int) ([]Row, error) {
	return d.rows(`WHERE p.id > ? ORDER BY p.id LIMIT ?`, d.embedded, limit)
}

// UnembeddedDocuments counts the documents with a passage that still needs a vector.
func (d *Draft) UnembeddedDocuments() (count int, err error) {
	const query = `SELECT count(DISTINCT document) FROM passages WHERE id > ?`
	err = d.conn.QueryRowContext(context.Background(), query, d.embedded).Scan(&count)
	return count, err
}

// Embed stores the vectors of the rows that Unembedded returned. It commits at once, since the
// vectors may have cost money.
func (d *Draft) Embed(rows []Row, vectors [][]float32) error {
	if d.dimensions == 0 {
		if err := d.setDimensions(len(vectors[0])); err != nil {
			return err
		}
	}
	for _, vector := range vectors {
		if err := d.checkDimensions(vector); err != nil {
			return err
		}
	}
	for i, row := range rows {
		if isZero(vectors[i]) {
			continue
		}
		const insert = `INSERT INTO vectors (passage, embedding) VALUES (?, ?)`
		if _, err := d.exec(insert, row.id, blob(vectors[i])); err != nil {
			return err
		}
	}
	d.embedded = rows[len(rows)-1].id
	if _, err := d.exec(`UPDATE about SET embedded = ?`, d.embedded); err != nil {
		return err
	}
	return d.Commit()
}

func (d *Draft) setDimensions(dimensions int) error {
	if dimensions > maxDimensions {
		return fmt.Errorf("the model's vectors have %d dimensions, and an index takes at most %d",
			dimensions, maxDimensions)
	}
	_, err := d.exec(`UPDATE about SET dimensions = ?`, dimensions)
	d.dimensions = dimensions
	return err
}

func (x *Index) checkDimensions(vector []float32) error {
	if len(vector) != x.dimensions {
		return fmt.Errorf("the model now gives %d dimensions, and gave %d before; rebuild the index with force",
			len(vector), x.dimensions)
	}
	return nil
}

// isZero reports whether a vector is all zeros. Such a vector has no cosine with any other.
func isZero(vector []float32) bool {
	return !slices.ContainsFunc(vector, func(x float32) bool { return x != 0 })
}

func blob(vector []float32) []byte {
	data, _ := binary.Append(nil, binary.NativeEndian, vector) // it takes any slice of numbers
	return data
}
