package index

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"time"
)

// Draft is the index that a job is making. Only one may be open for a folder. Its
// writes take no context, as SQLite undoes a whole transaction that is interrupted.
type Draft struct {
	*Index
	// Records are the documents by name, as they now stand.
	Records map[string]Record
	// Resumed says that an unfinished job left it.
	Resumed bool

	dir        string
	writable   bool // else Index is the published one, which is copied at the first change
	statements map[string]*sql.Stmt
	committed  time.Time
	fault      error // of a write, after which the transaction may hold half a passage
}

// commitEvery is how much work a crash can lose.
const commitEvery = time.Second

// Begin goes on with the folder's draft if that has the recipe and holds anything,
// or else with its published index. With force, or with neither, it starts empty.
func Begin(ctx context.Context, dir string, recipe Recipe, force bool) (*Draft, error) {
	d := &Draft{dir: dir}
	if !force {
		if found, err := d.adopt(ctx, recipe, d.openDraft); err != nil || found && len(d.Records) > 0 {
			d.writable, d.Resumed = true, true
			return d.begun(err)
		} else if found {
			d.Close()
		}
	}
	if err := d.Discard(); err != nil {
		return nil, err
	}
	if !force {
		if found, err := d.adopt(ctx, recipe, func(ctx context.Context) (*Index, error) { return Open(ctx, dir) }); err != nil {
			return nil, err
		} else if found {
			return d, nil
		}
	}
	return d.begun(d.create(ctx, recipe))
}

func (d *Draft) path(name string) string { return filepath.Join(d.dir, name) }

const draftOptions = "mode=rw&_pragma=cache_size(-16384)&_pragma=temp_store(MEMORY)"

func (d *Draft) openDraft(ctx context.Context) (*Index, error) {
	return load(ctx, d.path(draftName), draftOptions)
}

// adopt takes up a file, if it is sound and has the recipe.
func (d *Draft) adopt(ctx context.Context, recipe Recipe, open func(context.Context) (*Index, error)) (bool, error) {
	x, err := open(ctx)
	if err == nil {
		if d.Records, err = x.records(ctx); err == nil && x.Recipe == recipe {
			d.Index = x
			return true, nil
		}
		if x.Close(); err != nil {
			err = unusable(ctx, err)
		}
	}
	if errors.Is(err, ErrMissing) {
		err = nil
	}
	return false, err
}

// Discard removes a draft that is not open. The journal goes last: without it, a
// draft may be half written.
func (d *Draft) Discard() error {
	for _, name := range []string{copyName, draftName, draftName + "-journal"} {
		if err := os.Remove(d.path(name)); err != nil && !errors.Is(err, os.ErrNotExist) {
			return err
		}
	}
	return nil
}

func (d *Draft) create(ctx context.Context, recipe Recipe) (err error) {
	if err := os.WriteFile(d.path(draftName), nil, 0o600); err != nil {
		return err
	}
	if d.Index, err = connect(ctx, d.path(draftName), draftOptions); err != nil {
		return err
	}
	d.Recipe, d.Records, d.writable = recipe, map[string]Record{}, true
	if _, err := d.conn.ExecContext(ctx, "BEGIN;"+schema); err != nil {
		return err
	}
	_, err = d.conn.ExecContext(ctx, `INSERT INTO about (format, reading, model) VALUES (?, ?, ?); COMMIT`,
		format, recipe.Reading, recipe.Model)
	return err
}

// begun opens the first transaction, unless err says that there is no file for it.
func (d *Draft) begun(err error) (*Draft, error) {
	if err == nil {
		d.Stamp, d.statements, d.committed = "", map[string]*sql.Stmt{}, time.Now()
		_, err = d.conn.ExecContext(context.Background(), "BEGIN")
	}
	if err != nil {
		d.Close()
		return nil, err
	}
	return d, nil
}

// Close drops what has not been committed. It may be repeated.
func (d *Draft) Close() {
	for _, statement := range d.statements {
		_ = statement.Close()
	}
	if d.Index != nil {
		d.Index.Close()
	}
}

// write makes the draft a file of its own.
func (d *Draft) write() error {
	if d.writable {
		return nil
	}
	if err := copyFile(d.path(publishedName), d.path(copyName)); err != nil {
		return errors.Join(err, d.Discard())
	}
	if err := os.Rename(d.path(copyName), d.path(draftName)); err != nil {
		return err
	}
	own, err := d.openDraft(context.Background())
	if err != nil {
		return err
	}
	d.Close()
	d.Index, d.writable = own, true
	_, err = d.begun(nil)
	return err
}

func copyFile(from, to string) error {
	source, err := os.Open(from)
	if err != nil {
		return err
	}
	defer source.Close() //nolint:errcheck // only read
	target, err := os.OpenFile(to, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	_, err = io.Copy(target, source)
	return errors.Join(err, target.Sync(), target.Close())
}

func (d *Draft) exec(query string, arguments ...any) (id int64, err error) {
	defer func() {
		if err != nil {
			err = fmt.Errorf("write the index: %w", err)
			d.fault = err
		}
	}()
	if err := d.write(); err != nil {
		return 0, err
	}
	statement := d.statements[query]
	if statement == nil {
		if statement, err = d.conn.PrepareContext(context.Background(), query); err != nil {
			return 0, err
		}
		d.statements[query] = statement
	}
	result, err := statement.Exec(arguments...)
	if err != nil {
		return 0, err
	}
	return result.LastInsertId()
}

// Commit keeps what has been done for the next job, should this one end early.
func (d *Draft) Commit() error {
	if !d.writable || d.fault != nil {
		return d.fault
	}
	d.committed = time.Now()
	_, err := d.conn.ExecContext(context.Background(), "COMMIT; BEGIN")
	return err
}

// Publish closes the draft and, if anything changed, makes it the index.
func (d *Draft) Publish(stamp string) error {
	if !d.writable && stamp == d.Stamp {
		return nil
	}
	if _, err := d.exec(`UPDATE about SET stamp = ?`, stamp); err != nil {
		return err
	}
	if _, err := d.exec(`COMMIT`); err != nil {
		return err
	}
	d.Close()
	// Windows refuses to replace a file for as long as a search has it open.
	for deadline := time.Now().Add(5 * time.Second); ; time.Sleep(10 * time.Millisecond) {
		if err := os.Rename(d.path(draftName), d.path(publishedName)); err == nil || runtime.GOOS != "windows" || time.Now().After(deadline) {
			return err
		}
	}
}
