package index

import (
	"context"
	"database/sql"
	"iter"
	"time"

	"github.com/toolsidecar/toolsidecar/dyntools/docsearch/internal/passage"
)

// Put replaces a document's passages. The document's record stays empty until [Draft.Note] is
// called, so if the init job is cut off before that, the next one reads the document again.
func (d *Draft) Put(ctx context.Context, name string, passages iter.Seq[passage.Passage]) error {
	if err := d.Drop(name); err != nil {
		return err
	}
	id, err := d.exec(`INSERT INTO documents (name, version, digest, fault) VALUES (?, '', '', '')`, name)
	if err == nil {
		_, err = d.exec(`INSERT INTO name_terms (rowid, name) VALUES (?, ?)`, id, nameTerms(name))
	}
	if err != nil {
		return err
	}
	d.Records[name] = Record{id: id}
	for p := range passages {
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		if err := d.addPassage(id, joinHeadings(p.Headings), p.Text); err != nil {
			return err
		}
	}
	return nil
}

func (d *Draft) addPassage(document int64, headings, text string) error {
	id, err := d.exec(`INSERT INTO passages (document, headings, text) VALUES (?, ?, ?)`, document, headings, text)
	if err != nil {
		return err
	}
	const insertTerms = `INSERT INTO passage_terms (rowid, headings, text) VALUES (?, ?, ?)`
	_, err = d.exec(insertTerms, id, terms(headings), terms(text))
	return err
}

// Note changes the record of a document that the draft has, and not its passages.
func (d *Draft) Note(name string, record Record) error {
	record.id = d.Records[name].id
	if record == d.Records[name] {
		return nil
	}
	const update = `UPDATE documents SET version = ?, digest = ?, fault = ? WHERE id = ?`
	if _, err := d.exec(update, record.Version, record.Digest, record.Fault, record.id); err != nil {
		return err
	}
	d.Records[name] = record
	if time.Since(d.committed) > commitEvery {
		return d.Commit()
	}
	return nil
}

// Drop removes a document, if the draft has it.
func (d *Draft) Drop(name string) error {
	record, known := d.Records[name]
	if !known {
		return nil
	}
	for _, statement := range []string{
		`DELETE FROM passage_terms WHERE rowid IN (SELECT id FROM passages WHERE document = ?)`,
		`DELETE FROM vectors WHERE passage IN (SELECT id FROM passages WHERE document = ?)`,
		`DELETE FROM passages WHERE document = ?`,
		`DELETE FROM name_terms WHERE rowid = ?`,
		`DELETE FROM documents WHERE id = ?`,
	} {
		if _, err := d.exec(statement, record.id); err != nil {
			return err
		}
	}
	delete(d.Records, name)
	return nil
}

// Row is a stored passage.
type Row struct {
	passage.Passage
	// Document is the name of the document that the passage is from.
	Document string

	id int64
}

func (x *Index) rows(condition string, arguments ...any) (found []Row, err error) {
	const query = `SELECT p.id, d.name, p.headings, p.text FROM passages p JOIN documents d ON d.id = p.document `
	err = x.each(context.Background(), func(rows *sql.Rows) error {
		var row Row
		var headings string
		err := rows.Scan(&row.id, &row.Document, &headings, &row.Text)
		row.Headings = splitHeadings(headings)
		found = append(found, row)
		return err
	}, query+condition, arguments...)
	return found, err
}
