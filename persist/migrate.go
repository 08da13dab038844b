package persist

import (
	"context"
	_ "embed"
	"errors"
	"fmt"
	"os"
)

// applicationID marks a file as ours: "TSCR".
const applicationID = 0x54534352

//go:embed schema.sql
var schema string

//go:embed schema2.sql
var schema2 string

// migrations returns the scripts that lead from each format to the next,
// starting from an empty file. A released one never changes.
func migrations() []string { return []string{schema, schema2} }

// migrate brings the file to the current format. It writes nothing to a file
// that is newer or not ours.
func (tx *Tx) migrate() error {
	scripts := migrations()
	if format, err := tx.format(); err != nil {
		return err
	} else if format == len(scripts) {
		return tx.useWAL() // a copy made by VACUUM INTO has lost the mode
	}
	// An empty file that was made for us is as private as one that we made. One
	// that belongs to another user keeps the mode that they chose.
	_ = os.Chmod(tx.store.path, 0o600)
	if err := tx.useWAL(); err != nil {
		return err
	}
	if err := tx.acquire("BEGIN IMMEDIATE"); err != nil {
		return err
	}
	format, err := tx.format() // another process may have come first
	for ; err == nil && format < len(scripts); format++ {
		err = tx.script(fmt.Sprintf("%s; PRAGMA application_id = %d; PRAGMA user_version = %d", scripts[format], applicationID, format+1))
	}
	if err != nil {
		_ = tx.script("ROLLBACK")
		return err
	}
	return tx.script("COMMIT")
}

func (tx *Tx) format() (int, error) {
	var format, application, objects int
	err := tx.conn.QueryRowContext(context.Background(), `SELECT user_version, application_id, (SELECT count(*) FROM sqlite_schema)
		FROM pragma_user_version, pragma_application_id`).Scan(&format, &application, &objects)
	switch known := len(migrations()); {
	case err != nil:
		return 0, err
	case format > known && (application == applicationID || objects == 0):
		return 0, newerFormat(format)
	case format < 0 || application != applicationID && format+objects > 0:
		return 0, errors.New("it is another program's database")
	}
	return format, nil
}

// checkFormat refuses a file that a newer toolsidecar has migrated since it was
// opened.
func (tx *Tx) checkFormat() error {
	format, err := first(all(tx, column[int], "PRAGMA user_version"))
	if format > len(migrations()) {
		return newerFormat(format)
	}
	return err
}

func newerFormat(format int) error {
	return fmt.Errorf("it has format %d, which is newer than this toolsidecar's (%d): upgrade toolsidecar, or name another file", format, len(migrations()))
}

func (tx *Tx) useWAL() error { return tx.acquire("PRAGMA journal_mode = WAL") }

func (tx *Tx) script(script string) error {
	_, err := tx.conn.ExecContext(context.Background(), script)
	return err
}
