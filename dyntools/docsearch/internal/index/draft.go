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

// Draft is the index that an init job is making. Only one may be open for a folder. Its writes
// take no context, since SQLite undoes a whole transaction that is interrupted.
type Draft struct {
	*Index
	// Records are the documents by name, as they now stand.
	Records map[string]Record
	// Resumed says that the draft was left by an init job that did not finish.
	Resumed bool

	dir        string
	writable   bool // if false, Index is the published one, which is copied at the first change
	statements map[string]*sql.Stmt
	committed  time.Time
	fault      error // of a failed write; the transaction may then hold half a passage
}

// commitEvery is how much work a crash can lose.
const commitEvery = time.Second

// Begin opens the draft for an init job. It resumes the folder's draft, if that has the recipe
// and any documents. Otherwise it starts from the published index, if that has the recipe.
// With force, or with neither, the draft starts empty.
func Begin(ctx context.Context, dir string, recipe Recipe, force bool) (*Draft, error) {
	d := &Draft{dir: dir}
	if !force {
		found, err := d.adopt(ctx, recipe, d.openDraft)
		if err != nil {
			return nil, err
		}
		if found && len(d.Records) > 0 {
			d.writable = true
			d.Resumed = true
			return d.begin()
		}
		d.Close()
	}
	if err := d.Discard(); err != nil {
		return nil, err
	}
	if !force {
		found, err := d.adopt(ctx, recipe, d.openPublished)
		if err != nil {
			return nil, err
		}
		if found {
			return d, nil
		}
	}
	if err := d.create(ctx, recipe); err != nil {
		d.Close()
		return nil, err
	}
	return d.begin()
}

func (d *Draft) path(name string) string { return filepath.Join(d.dir, name) }

const draftOptions = "mode=rw&_pragma=cache_size(-16384)&_pragma=temp_store(MEMORY)"

func (d *Draft) openDraft(ctx context.Context) (*Index, error) {
	return load(ctx, d.path(draftName), draftOptions)
}

func (d *Draft) openPublished(ctx context.Context) (*Index, error) { return Open(ctx, d.dir) }

// adopt makes the index that open returns the draft's own. It reports false if that index is
// missing, is damaged or has another recipe.
func (d *Draft) adopt(ctx context.Context, recipe Recipe, open func(context.Context) (*Index, error)) (bool, error) {
	x, err := open(ctx)
	if err != nil {
		return false, ignoreMissing(err)
	}
	d.Records, err = x.records(ctx)
	if err != nil {
		x.Close()
		return false, ignoreMissing(unusable(ctx, err))
	}
	if x.Recipe != recipe {
		x.Close()
		return false, nil
	}
	d.Index = x
	return true, nil
}

func ignoreMissing(err error) error {
	if errors.Is(err, ErrMissing) {
		return nil
	}
	return err
}

// Discard removes the files of a draft that is not open. SQLite's journal is removed last,
// since a draft that has lost its journal may be half written.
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
	d.Index, err = connect(ctx, d.path(draftName), draftOptions)
	if err != nil {
		return err
	}
	d.Recipe = recipe
	d.Records = map[string]Record{}
	d.writable = true
	if _, err := d.conn.ExecContext(ctx, "BEGIN;"+schema); err != nil {
		return err
	}
	_, err = d.conn.ExecContext(ctx, `INSERT INTO about (format, reading, model) VALUES (?, ?, ?); COMMIT`,
		format, recipe.Reading, recipe.Model)
	return err
}

// begin opens the first transaction on the draft's file. If it fails, it closes the draft.
func (d *Draft) begin() (*Draft, error) {
	d.Stamp = ""
	d.statements = map[string]*sql.Stmt{}
	d.committed = time.Now()
	if _, err := d.conn.ExecContext(context.Background(), "BEGIN"); err != nil {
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

// makeWritable copies the published index to the draft's own file, unless there is one
// already.
func (d *Draft) makeWritable() error {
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
	d.Index = own
	d.writable = true
	_, err = d.begin()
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
	if err := d.makeWritable(); err != nil {
		return 0, err
	}
	statement := d.statements[query]
	if statement == nil {
		statement, err = d.conn.PrepareContext(context.Background(), query)
		if err != nil {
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

// Commit saves the work so far, so that the next init job can resume if this one ends early.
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
	deadline := time.Now().Add(5 * time.Second)
	for {
		err := os.Rename(d.path(draftName), d.path(publishedName))
		if err == nil || runtime.GOOS != "windows" || time.Now().After(deadline) {
			return err
		}
		time.Sleep(10 * time.Millisecond)
	}
}
