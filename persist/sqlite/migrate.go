package sqlite

import (
	"context"
	"embed"
	"errors"
	"fmt"
	"os"
	"slices"

	"github.com/toolsidecar/toolsidecar/persist"
)

// applicationID marks a file as ours: "TSCR".
const applicationID = 0x54534352

// currentFormat is the number of the last script in the folder schema. Each leads from the
// format before it, starting from an empty file. A released one never changes.
const currentFormat = 6

//go:embed schema
var scripts embed.FS

// migrate brings the file to the current format. It writes nothing to a file
// that is newer or not ours.
func (t *tables) migrate() error {
	format, err := t.format()
	if err != nil {
		return err
	}
	if format < currentFormat {
		// An empty file that was made for us is as private as one that we made. One
		// that belongs to another user keeps the mode that they chose.
		_ = os.Chmod(t.store.path, 0o600)
	}
	t.exec("PRAGMA " + busyTimeout(0))                                  // See contend.
	t.acquire("PRAGMA journal_mode = WAL", t.store.options.LockTimeout) // A copy made by VACUUM INTO has lost it.
	if t.err != nil || format == currentFormat {
		return t.err
	}
	if t.acquire("BEGIN IMMEDIATE", t.store.options.LockTimeout); t.err != nil {
		return t.err
	}
	format, err = t.format() // Another process may have come first.
	if err == nil && format > 0 && format < currentFormat {
		err = t.checkUnused()
	}
	for ; err == nil && format < currentFormat; format++ {
		marks := fmt.Sprintf("; PRAGMA application_id = %d; PRAGMA user_version = %d", applicationID, format+1)
		script, _ := scripts.ReadFile(fmt.Sprintf("schema/%d.sql", format+1)) // It is embedded.
		err = t.script(string(script) + marks)
	}
	if err != nil {
		_ = t.script("ROLLBACK")
		return err
	}
	return t.script("COMMIT")
}

// checkUnused fails while an older process has the file. It could not store its outcomes in a newer format.
func (t *tables) checkUnused() error {
	if slices.ContainsFunc(values[persist.Owner](t.session, `SELECT id FROM owners`), t.alive) && t.err == nil {
		return errors.New("an older toolsidecar is using it: stop that first, since this one has to migrate the file")
	}
	return t.err
}

func (t *tables) format() (int, error) {
	var format, application, objects int
	const query = `SELECT user_version, application_id, (SELECT count(*) FROM sqlite_schema)
		FROM pragma_user_version, pragma_application_id`
	err := t.conn.QueryRowContext(context.Background(), query).Scan(&format, &application, &objects)
	switch {
	case err != nil:
		return 0, err
	case format > currentFormat && (application == applicationID || objects == 0):
		return 0, newerFormat(format)
	case format < 0 || application != applicationID && format+objects > 0:
		return 0, errors.New("it is another program's database")
	}
	return format, nil
}

func newerFormat(format int) error {
	const text = "it has format %d, which is newer than this toolsidecar's (%d): " +
		"upgrade toolsidecar, or name another file"
	return fmt.Errorf(text, format, currentFormat)
}
