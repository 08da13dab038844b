// Package index keeps a tool's passages in a SQLite file, and ranks them.
//
// A published index is never written to. An init job changes a draft beside it, and at the end
// renames the draft over it. So a search in any process sees a whole index and takes no lock,
// and a draft that was cut off can be resumed.
package index

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"modernc.org/sqlite"
	_ "modernc.org/sqlite/vec" // vec_distance_cosine
)

const (
	publishedName = "index.db"
	draftName     = "draft.db"
	copyName      = "copy.db"
)

// format changes only with the schema or with how text becomes terms, and a release
// must open every earlier one. A change in how documents are read goes in the [Recipe].
const format = 1

// The FTS5 tables use contentless_delete, so that terms are deleted by row. Otherwise a delete
// must pass the same terms again, and a build with newer Unicode tables may derive other terms
// from the same text. The vectors are a plain table, since the layout of sqlite-vec's own
// tables is not yet stable.
const schema = `
CREATE TABLE about (
	format INTEGER NOT NULL, reading TEXT NOT NULL, model TEXT NOT NULL,
	stamp TEXT NOT NULL DEFAULT '',
	dimensions INTEGER NOT NULL DEFAULT 0,
	embedded INTEGER NOT NULL DEFAULT 0 -- passages up to this id have been embedded
);
CREATE TABLE documents (
	id INTEGER PRIMARY KEY, name TEXT NOT NULL UNIQUE, version TEXT NOT NULL, digest TEXT NOT NULL, fault TEXT NOT NULL
);
CREATE TABLE passages ( -- those of a document have consecutive ids
	id INTEGER PRIMARY KEY AUTOINCREMENT, document INTEGER NOT NULL, headings TEXT NOT NULL, text TEXT NOT NULL
);
CREATE INDEX passages_by_document ON passages (document);
CREATE TABLE vectors (passage INTEGER PRIMARY KEY, embedding BLOB NOT NULL); -- of float32
CREATE VIRTUAL TABLE passage_terms USING fts5 (
	headings, text, content = '', contentless_delete = 1, tokenize = 'porter ascii'
);
CREATE VIRTUAL TABLE name_terms USING fts5 (name, content = '', contentless_delete = 1, tokenize = 'porter ascii');`

// Recipe holds the settings with which an index was made. If they change, the index is rebuilt
// from scratch.
type Recipe struct {
	// Reading covers how files are decoded and split.
	Reading string
	// Model is "" if there are no embeddings.
	Model string
}

// Record is what an index knows of a document.
type Record struct {
	// Version and Digest are "" if the document must be read again.
	Version, Digest string
	// Fault is why it could not be read.
	Fault string

	id int64
}

// Index is an open file. It is for one goroutine.
type Index struct {
	Recipe Recipe
	// Stamp identifies the state of the source that was indexed. It is "" if that is not known.
	Stamp string

	db         *sql.DB
	conn       *sql.Conn
	dimensions int
	embedded   int64
}

// ErrMissing says that there is no index, or none that this version can use.
var ErrMissing = errors.New("there is no index")

// Open opens the published index in a folder.
func Open(ctx context.Context, dir string) (*Index, error) {
	return load(ctx, filepath.Join(dir, publishedName), "mode=ro&immutable=1")
}

func connect(ctx context.Context, path, options string) (*Index, error) {
	path, err := filepath.Abs(path)
	if err != nil {
		return nil, err
	}
	address := url.URL{Scheme: "file", Path: "/" + strings.TrimPrefix(filepath.ToSlash(path), "/"), RawQuery: options}
	db, err := sql.Open("sqlite", address.String())
	if err != nil {
		return nil, err
	}
	conn, err := db.Conn(ctx)
	if err != nil {
		return nil, errors.Join(err, db.Close())
	}
	return &Index{db: db, conn: conn}, nil
}

func load(ctx context.Context, path, options string) (*Index, error) {
	if _, err := os.Stat(path); errors.Is(err, os.ErrNotExist) {
		return nil, ErrMissing
	}
	x, err := connect(ctx, path, options)
	if err != nil {
		return nil, unusable(ctx, err)
	}
	const query = `SELECT reading, model, stamp, dimensions, embedded FROM about WHERE format = ?`
	row := x.conn.QueryRowContext(ctx, query, format)
	err = row.Scan(&x.Recipe.Reading, &x.Recipe.Model, &x.Stamp, &x.dimensions, &x.embedded)
	if err != nil {
		x.Close()
		return nil, unusable(ctx, err)
	}
	return x, nil
}

// unusable classifies an error from reading an index. For a file that is damaged or of another
// format it returns ErrMissing, so that the index is rebuilt. Any other error may be
// temporary, and is returned so that no work is thrown away.
func unusable(ctx context.Context, err error) error {
	const ( // SQLite's primary result codes
		generic      = 1
		corrupt      = 11
		notADatabase = 26
	)
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	failed, ok := errors.AsType[*sqlite.Error](err)
	isDamaged := ok && slices.Contains([]int{generic, corrupt, notADatabase}, failed.Code()&0xff)
	if isDamaged || errors.Is(err, sql.ErrNoRows) {
		return ErrMissing
	}
	return fmt.Errorf("open the index: %w", err)
}

// Close drops what has not been committed.
func (x *Index) Close() {
	_ = x.conn.Close()
	_ = x.db.Close()
}

// records returns the documents by name.
func (x *Index) records(ctx context.Context) (map[string]Record, error) {
	records := map[string]Record{}
	err := x.each(ctx, func(rows *sql.Rows) error {
		var name string
		var r Record
		err := rows.Scan(&name, &r.id, &r.Version, &r.Digest, &r.Fault)
		records[name] = r
		return err
	}, `SELECT name, id, version, digest, fault FROM documents`)
	return records, err
}

func (x *Index) each(ctx context.Context, scan func(*sql.Rows) error, query string, arguments ...any) error {
	rows, err := x.conn.QueryContext(ctx, query, arguments...)
	if err != nil {
		return err
	}
	defer rows.Close()
	for rows.Next() {
		if err := scan(rows); err != nil {
			return err
		}
	}
	return rows.Err()
}

// joinHeadings stores a chain of headings as lines. No heading holds a line break.
func joinHeadings(chain []string) string { return strings.Join(chain, "\n") }

func splitHeadings(lines string) []string {
	return strings.FieldsFunc(lines, func(r rune) bool { return r == '\n' })
}
