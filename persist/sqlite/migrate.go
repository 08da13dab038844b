package sqlite

import (
	"context"
	_ "embed"
	"errors"
	"fmt"
	"os"
)

// applicationID marks a file as ours: "TSCR".
const applicationID = 0x54534352

var (
	//go:embed schema.sql
	schema1 string
	//go:embed schema2.sql
	schema2 string
	//go:embed schema3.sql
	schema3 string

	// migrations lead from each format to the next, starting from an empty file. A
	// released one never changes.
	migrations = [...]string{schema1, schema2, schema3}
)

// migrate brings the file to the current format. It writes nothing to a file
// that is newer or not ours.
func (t *tables) migrate() error {
	format, err := t.format()
	if err != nil {
		return err
	}
	if format < len(migrations) {
		// An empty file that was made for us is as private as one that we made. One
		// that belongs to another user keeps the mode that they chose.
		_ = os.Chmod(t.store.path, 0o600)
	}
	t.exec("PRAGMA " + busyTimeout(0))                                  // See contend.
	t.acquire("PRAGMA journal_mode = WAL", t.store.options.LockTimeout) // A copy made by VACUUM INTO has lost it.
	if t.err != nil || format == len(migrations) {
		return t.err
	}
	if t.acquire("BEGIN IMMEDIATE", t.store.options.LockTimeout); t.err != nil {
		return t.err
	}
	format, err = t.format() // Another process may have come first.
	for ; err == nil && format < len(migrations); format++ {
		marks := fmt.Sprintf("; PRAGMA application_id = %d; PRAGMA user_version = %d", applicationID, format+1)
		err = t.script(migrations[format] + marks)
	}
	if err != nil {
		_ = t.script("ROLLBACK")
		return err
	}
	return t.script("COMMIT")
}

func (t *tables) format() (int, error) {
	var format, application, objects int
	const query = `SELECT user_version, application_id, (SELECT count(*) FROM sqlite_schema)
		FROM pragma_user_version, pragma_application_id`
	err := t.conn.QueryRowContext(context.Background(), query).Scan(&format, &application, &objects)
	switch known := len(migrations); {
	case err != nil:
		return 0, err
	case format > known && (application == applicationID || objects == 0):
		return 0, newerFormat(format)
	case format < 0 || application != applicationID && format+objects > 0:
		return 0, errors.New("it is another program's database")
	}
	return format, nil
}

func newerFormat(format int) error {
	const text = "it has format %d, which is newer than this toolsidecar's (%d): " +
		"upgrade toolsidecar, or name another file"
	return fmt.Errorf(text, format, len(migrations))
}
