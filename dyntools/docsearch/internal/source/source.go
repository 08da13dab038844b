// Package source lists and fetches the files of a folder, a bucket, an archive or
// a web address. No name that a source gives is ever used as a path to write to.
package source

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"strings"
)

// Source is a place that holds documents. Its address may hold a secret, so no
// error repeats it.
type Source struct {
	scheme string // "file", "s3", "az", "http" or "https"
	bucket string
	path   string // a local path, a prefix of keys, or a whole web address
}

// Parse reads a path or an address. A relative path starts at dir.
func Parse(text, dir string) (Source, error) {
	scheme, rest, isAddress := strings.Cut(text, "://")
	scheme = strings.ToLower(scheme)
	switch {
	case strings.TrimSpace(text) == "":
		return Source{}, errors.New("it is empty; give a path or an address")
	case !isAddress:
		return parsePath(text, dir)
	case scheme == "file":
		return parseFileAddress(rest)
	case scheme == "s3" || scheme == "az":
		return parseBucket(scheme, rest)
	case scheme == "http" || scheme == "https":
		if address, err := url.Parse(text); err != nil || address.Host == "" {
			return Source{}, errors.New("it is not a valid web address")
		}
		return Source{scheme: scheme, path: text}, nil
	}
	return Source{}, fmt.Errorf("%q is not a kind of source; "+
		"give a path, or begin with file://, s3://, az://, http:// or https://", scheme+"://")
}

func parsePath(path, dir string) (Source, error) {
	if path == "~" || strings.HasPrefix(path, "~/") {
		home, err := os.UserHomeDir()
		if err != nil {
			return Source{}, err
		}
		path = home + path[1:]
	}
	if !filepath.IsAbs(path) {
		path = filepath.Join(dir, path)
	}
	path, err := filepath.Abs(path)
	return Source{scheme: "file", path: path}, err
}

func parseFileAddress(rest string) (Source, error) {
	path, err := url.PathUnescape(strings.TrimPrefix(rest, "localhost"))
	if err != nil || !strings.HasPrefix(path, "/") {
		return Source{}, errors.New("a file address is written as file:///folder/name, with %25 for a percent sign")
	}
	if drive := path[1:]; filepath.IsAbs(drive) { // file:///C:/docs
		path = drive
	}
	return parsePath(path, "")
}

func parseBucket(scheme, rest string) (Source, error) {
	bucket, prefix, _ := strings.Cut(rest, "/")
	if bucket == "" || strings.ContainsAny(bucket, "@:?# ") {
		return Source{}, fmt.Errorf("it is written as %s://NAME/prefix/; "+
			"the endpoint and the credentials come from the environment", scheme)
	}
	return Source{scheme: scheme, bucket: bucket, path: prefix}, nil
}

// Path returns the path of a local source, or else "".
func (s Source) Path() string {
	if s.scheme != "file" {
		return ""
	}
	return s.path
}

// IsS3 reports whether the source is an S3 bucket.
func (s Source) IsS3() bool { return s.scheme == "s3" }

// Identity is the same for two sources only if they are one place, and does not
// reveal the address.
func (s Source) Identity() string {
	return Digest([]byte(s.scheme + "://" + s.bucket + "/" + s.path))
}

// Options say what to list, and within which limits.
type Options struct {
	// Wanted reports whether a file of that name is a document.
	Wanted func(name string) bool
	// Refuse may be nil. It says why a local file or folder must not be read, or returns nil.
	Refuse func(fs.FileInfo) error
	// Scratch is a folder for downloads, which the caller removes.
	Scratch string
	// Downloaded is called with the bytes received so far, if the source is one remote file.
	Downloaded func(size int64)
	// MaxUnpacked bounds a download, an archive's content and a bucket's documents.
	MaxUnpacked int64
	// MaxFile bounds one document.
	MaxFile int64
	// Stamp is the [Listing.Stamp] of an earlier listing, or "".
	Stamp string
	// InstanceCredentials lets S3's credentials come from the machine's role.
	InstanceCredentials bool
}

// ErrUnchanged says that the source is as it was at [Options.Stamp].
var ErrUnchanged = errors.New("the source has not changed")

// List returns the source's documents. The caller closes the listing.
func (s Source) List(ctx context.Context, options Options) (*Listing, error) {
	l := &Listing{options: options}
	var err error
	switch s.scheme {
	case "file":
		err = l.addPath(ctx, s.path)
	case "s3":
		err = l.addS3(ctx, s.bucket, s.path)
	case "az":
		err = l.addAzure(ctx, s.bucket, s.path)
	default:
		err = l.addWeb(ctx, s.path)
	}
	if err != nil {
		l.Close()
		return nil, err
	}
	l.sort()
	return l, nil
}
