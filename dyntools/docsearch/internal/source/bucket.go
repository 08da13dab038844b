package source

import (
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
	// list goes through every page, in the order of the keys.
	list(ctx context.Context, prefix string) iter.Seq2[object, error]
	// open fails with an [*Unreadable] if the fault is the object's alone.
	open(ctx context.Context, key string) (io.ReadCloser, error)
}

type object struct {
	key, tag string
	size     int64
}

// addBucket takes the prefix for a folder, so that docs does not match docs-old.
// Unless it ends in a slash, it may be the key of one file, and must match something.
func (l *Listing) addBucket(ctx context.Context, b bucket, prefix string) error {
	folder := prefix
	if folder != "" && !strings.HasSuffix(folder, "/") {
		folder += "/"
	}
	if err := l.addObjects(ctx, b, folder); err != nil || l.entries > 0 || folder == prefix {
		return err
	}
	for first, err := range b.list(ctx, prefix) {
		if err != nil {
			return err
		}
		if first.key == prefix {
			return l.addObject(ctx, b, first)
		}
		break
	}
	return errors.New("there is no such key, and none under it")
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
		open := func(ctx context.Context) (io.ReadCloser, error) { return b.open(ctx, o.key) }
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
	if l.Stamp = o.version(); l.Stamp != "" && l.Stamp == l.options.Stamp {
		return ErrUnchanged
	}
	body, err := b.open(ctx, o.key)
	if err != nil {
		return err
	}
	defer body.Close()
	return l.addDownload(ctx, path.Base(o.key), body, o.size)
}
