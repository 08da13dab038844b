package source

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"iter"
	"path"
	"strings"
)

// bucket is an S3 bucket or an Azure container.
type bucket interface {
	// list yields every object under a prefix, in the order of the keys. A folder's key ends in a
	// slash.
	list(ctx context.Context, prefix string) iter.Seq2[object, error]
	// open fails with an [*Unreadable] if the fault is the object's alone.
	open(ctx context.Context, key string) (io.ReadCloser, error)
}

// errNoListing is for a reply that the libraries take for an empty listing, which
// would drop every document.
var errNoListing = errors.New("the endpoint sent something other than a list of keys; check its address and port")

type object struct {
	key, tag string
	size     int64
}

// addBucket adds the objects under a prefix. It reads the prefix as a folder, so that docs
// does not match docs-old. A prefix that does not end in a slash may instead be the key of one
// file, and it is an error if it matches nothing.
func (l *Listing) addBucket(ctx context.Context, b bucket, prefix string) error {
	folder := prefix
	if folder != "" && !strings.HasSuffix(folder, "/") {
		folder += "/"
	}
	folderErr := l.addObjects(ctx, b, folder)
	if l.entries > 0 || folder == prefix {
		return folderErr
	}
	// An Azure account with real folders refuses to list what is below a file. So folderErr is
	// ignored if this second listing shows a file, and nothing below it.
	var file *object
	for o, err := range b.list(ctx, prefix) {
		if err != nil || folderErr != nil && strings.HasPrefix(o.key, folder) {
			return cmp.Or(folderErr, err)
		}
		if o.key == prefix {
			file = &o
		}
		if folderErr == nil || file == nil || o.key > folder {
			break
		}
	}
	if file != nil {
		return l.addObject(ctx, b, *file)
	}
	return cmp.Or(folderErr, context.Cause(ctx), errors.New("there is no such key, and none under it"))
}

func (l *Listing) addObjects(ctx context.Context, b bucket, folder string) error {
	room := l.options.MaxUnpacked
	for o, err := range b.list(ctx, folder) {
		if err == nil {
			err = l.count()
		}
		if err != nil {
			return err
		}
		name, within := strings.CutPrefix(o.key, folder)
		if !within || strings.HasSuffix(o.key, "/") {
			continue
		}
		l.remote = true
		key := o.key // so that the rest of o is not kept
		open := func(ctx context.Context) (io.ReadCloser, error) { return b.open(ctx, key) }
		if l.add(File{Name: name, Version: o.version(), size: o.size, open: open}) {
			room -= o.size
		}
		if room < 0 {
			return l.tooLarge()
		}
	}
	return context.Cause(ctx) // a listing that was cut short must not pass for a whole one
}

func (o object) version() string {
	if o.tag == "" {
		return ""
	}
	return fmt.Sprintf("%d %s", o.size, o.tag)
}

func (l *Listing) addObject(ctx context.Context, b bucket, o object) error {
	l.Stamp = o.version()
	if l.Stamp != "" && l.Stamp == l.options.Stamp {
		return ErrUnchanged
	}
	body, err := b.open(ctx, o.key)
	if err != nil {
		return err
	}
	defer body.Close()
	return l.addDownload(ctx, path.Base(o.key), body, o.size)
}
