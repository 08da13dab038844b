package docsearch

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"
	"golang.org/x/text/encoding/htmlindex"
	"golang.org/x/text/encoding/unicode"

	"github.com/toolsidecar/toolsidecar/dyntools"
	"github.com/toolsidecar/toolsidecar/dyntools/docsearch/internal/document"
	"github.com/toolsidecar/toolsidecar/dyntools/docsearch/internal/index"
	"github.com/toolsidecar/toolsidecar/dyntools/docsearch/internal/passage"
	"github.com/toolsidecar/toolsidecar/dyntools/docsearch/internal/source"
)

// update is one run of the init job. It reads and writes on one goroutine, which
// leaves the other processors to the calls.
type update struct {
	*collection
	job   *dyntools.InitJob
	draft *index.Draft
	// reader is the collection's, with the encoding that the source names.
	reader document.Reader
	// embedLast is set if an earlier init job left passages without vectors. One of those may be
	// what made it fail, so all changed documents are read before anything is embedded.
	embedLast bool

	total     int // the documents in the source
	processed int // those of them that are done
	read      int // the documents that were new or had changed
	dropped   int // the documents that have gone from the source
	others    int // the files of other formats
}

// runInitJob brings the index up to date with the source, and returns a summary.
func (c *collection) runInitJob(ctx context.Context, job *dyntools.InitJob) (string, error) {
	folder := c.folder(job.Dir)
	if err := os.MkdirAll(folder, 0o700); err != nil {
		return "", err
	}
	draft, err := index.Begin(ctx, folder, c.recipe(), job.Force)
	if err != nil {
		return "", err
	}
	defer draft.Close()
	u := &update{collection: c, job: job, draft: draft, reader: c.reader}
	stamp, err := u.run(ctx)
	if err == nil {
		err = draft.Publish(stamp)
	} else {
		_ = draft.Commit() // at worst, the next init job repeats a second's work
	}
	if err != nil {
		draft.Close()
		if len(draft.Records) == 0 {
			// Leave no empty folder, or a mistyped source would count among the keptSources.
			_ = draft.Discard()
			_ = os.Remove(folder)
		}
		if draft.Resumed {
			err = fmt.Errorf("going on with an unfinished job: %w", err)
		}
		return "", err
	}
	dropOldSources(job.Dir, folder)
	job.Progress(len(draft.Records), len(draft.Records), "")
	return u.summary(), nil
}

// run makes the draft agree with the source, and returns the source's stamp.
func (u *update) run(ctx context.Context) (stamp string, err error) {
	u.job.Progress(0, 0, "Listing the documents.")
	listing, err := u.source.List(ctx, source.Options{
		Wanted:              document.Known,
		Refuse:              refuseState(u.job.StateFiles()),
		Scratch:             u.job.Scratch,
		Stamp:               u.draft.Stamp,
		MaxUnpacked:         u.MaxUnpackedSize,
		MaxFile:             u.MaxFileSize,
		InstanceCredentials: u.InstanceCredentials,
		Downloaded:          func(size int64) { u.job.Progress(0, 0, "Downloaded "+humanize.IBytes(uint64(size))+".") },
	})
	if errors.Is(err, source.ErrUnchanged) {
		return u.draft.Stamp, nil
	}
	if err != nil {
		return "", err
	}
	defer listing.Close()
	// Many servers label everything as UTF-8, so that label does not override the config.
	if named, err := htmlindex.Get(listing.Charset); err == nil && named != unicode.UTF8 {
		u.reader.Legacy = named
	}
	err = u.compare(ctx, listing)
	if err == nil {
		err = listing.Each(ctx, func(f source.File, data []byte, fault *source.Unreadable) error {
			return u.indexFile(ctx, f, data, fault)
		})
	}
	if err == nil {
		err = u.reportEmbedded()
	}
	if err == nil {
		err = u.embed(ctx, true)
	}
	for _, record := range u.draft.Records {
		// This document must be tried again. With no stamp, the next init job does so even if the
		// source has not changed.
		if record.Digest == "" {
			return "", err
		}
	}
	return listing.Stamp, err
}

// refuseState keeps the state and its secrets out of an index.
func refuseState(state *dyntools.StateFiles) func(fs.FileInfo) error {
	return func(info fs.FileInfo) error {
		if state.Has(info) {
			return dyntools.ErrStateFile
		}
		return nil
	}
}

// compare drops the documents that have gone, and leaves in the listing those to be read.
func (u *update) compare(ctx context.Context, listing *source.Listing) error {
	var gone []string
	for name := range u.draft.Records {
		if !listing.Has(name) {
			gone = append(gone, name)
		}
	}
	slices.Sort(gone)
	u.total = len(listing.Files)
	u.others = listing.Others
	listing.Files = slices.DeleteFunc(listing.Files, func(f source.File) bool {
		return f.Version != "" && f.Version == u.draft.Records[f.Name].Version
	})
	waiting, err := u.unembedded()
	if err != nil {
		return err
	}
	u.processed = max(u.total-len(listing.Files)-waiting, 0)
	u.embedLast = waiting > 0
	u.report()
	for _, name := range gone {
		if u.draft.Records[name].Fault == "" {
			u.dropped++
		}
		if err := cmp.Or(context.Cause(ctx), u.draft.Drop(name)); err != nil {
			return err
		}
	}
	return nil
}

// unembedded counts the documents that lack a vector.
func (u *update) unembedded() (int, error) {
	if u.Embeddings == nil {
		return 0, nil
	}
	return u.draft.UnembeddedDocuments()
}

// reportEmbedded reports how many documents have all their vectors. It does so only if
// embedding comes last, since indexFile has otherwise kept the count.
func (u *update) reportEmbedded() error {
	if !u.embedLast {
		return nil
	}
	waiting, err := u.unembedded()
	u.processed = u.total - waiting
	u.report()
	return err
}

func (u *update) report() { u.job.Progress(u.processed, u.total, "Indexing.") }

// indexFile stores one file, or why it could not be read, and embeds the batches that are
// full.
func (u *update) indexFile(ctx context.Context, f source.File, data []byte, fault *source.Unreadable) (err error) {
	if fault != nil {
		err = u.putFault(ctx, f.Name, index.Record{Fault: fault.Error()})
	} else {
		err = u.put(ctx, f, data)
	}
	if err != nil || u.embedLast {
		return err
	}
	if err := u.embed(ctx, false); err != nil {
		return err
	}
	u.processed++
	u.report()
	return nil
}

func (u *update) put(ctx context.Context, f source.File, data []byte) error {
	record := index.Record{Version: f.Version, Digest: source.Digest(data)}
	if old := u.draft.Records[f.Name]; old.Digest == record.Digest { // only its version has changed
		record.Fault = old.Fault
		return u.draft.Note(f.Name, record)
	}
	var fault error
	blocks := func(yield func(document.Block) bool) { fault = u.reader.Read(ctx, f.Name, data, yield) }
	err := u.draft.Put(ctx, f.Name, u.split(blocks))
	switch {
	case err != nil || ctx.Err() != nil:
		return cmp.Or(err, context.Cause(ctx))
	case errors.Is(fault, document.ErrReader):
		return u.putFault(ctx, f.Name, index.Record{Fault: fault.Error()})
	case fault != nil:
		record.Fault = fault.Error()
		return u.putFault(ctx, f.Name, record)
	}
	u.read++
	return u.draft.Note(f.Name, record)
}

// putFault records why a document cannot be read. It removes the document's old passages,
// since they may be out of date.
func (u *update) putFault(ctx context.Context, name string, record index.Record) error {
	if u.draft.Records[name].Fault == "" {
		if err := u.draft.Put(ctx, name, func(func(passage.Passage) bool) {}); err != nil {
			return err
		}
	}
	return u.draft.Note(name, record)
}

// embed gives vectors to the passages that lack them. Unless all is set, it leaves a last
// batch that is not full for later.
func (u *update) embed(ctx context.Context, all bool) error {
	if u.Embeddings == nil {
		return nil
	}
	current := "" // the document of the last passage that was embedded
	for {
		rows, err := u.draft.Unembedded(u.Embeddings.BatchSize)
		if err != nil || len(rows) == 0 || !all && len(rows) < u.Embeddings.BatchSize {
			return err
		}
		texts := make([]string, len(rows))
		for i, row := range rows {
			texts[i] = u.Embeddings.DocumentPrefix + strings.Join(append(row.Headings, row.Text), "\n")
		}
		vectors, err := u.model.EmbedWithRetry(ctx, texts)
		if err != nil {
			return fmt.Errorf("embed the passages from %q to %q: %w", rows[0].Document, rows[len(rows)-1].Document, err)
		}
		if err := u.draft.Embed(rows, vectors); err != nil {
			return err
		}
		for _, row := range rows { // a document's passages are together
			if u.embedLast && current != "" && row.Document != current {
				u.processed++
				u.report()
			}
			current = row.Document
		}
	}
}

// maxNamed is how many unreadable files a message names.
const maxNamed = 100

func (u *update) summary() string {
	var faults []string
	for name, record := range u.draft.Records {
		if record.Fault != "" {
			faults = append(faults, fmt.Sprintf("%q (%s)", name, record.Fault))
		}
	}
	held := len(u.draft.Records) - len(faults)
	text := fmt.Sprintf("The index has %s: %d new or changed, %d unchanged, %d removed.",
		counted(held, "document"), u.read, held-u.read, u.dropped)
	if u.draft.Resumed {
		text += " These counts are from where an unfinished job stopped."
	}
	if u.others > 0 {
		text += fmt.Sprintf(" Left out %s of another format.", counted(u.others, "file"))
	}
	if count := len(faults); count > 0 {
		slices.Sort(faults)
		if count > maxNamed {
			faults = append(faults[:maxNamed], fmt.Sprintf("and %d more", count-maxNamed))
		}
		text += fmt.Sprintf(" Could not read %s: %s.", counted(count, "file"), strings.Join(faults, ", "))
	}
	return text
}

func counted(count int, noun string) string {
	if count == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", count, noun)
}
