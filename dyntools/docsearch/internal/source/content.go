package source

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"os"
	"sync"
)

// downloads is how many of a bucket's files are fetched ahead of their use.
const downloads = 8

// Each calls use with the content of each file, in order, or with why it cannot be
// read. It stops when use fails, or when the source as a whole does.
func (l *Listing) Each(ctx context.Context, use func(f File, data []byte, fault *Unreadable) error) error {
	ctx, cancel := context.WithCancel(ctx)
	var fetchers sync.WaitGroup
	defer fetchers.Wait()
	defer cancel()
	files := l.Files
	var ahead []<-chan File
	for i, f := range files {
		if l.remote {
			for next := i + len(ahead); next < len(files) && len(ahead) < downloads; next++ {
				fetched := make(chan File, 1)
				fetchers.Go(func() { fetched <- l.fetch(ctx, files[next]) })
				ahead = append(ahead, fetched)
			}
			f = <-ahead[0]
			ahead = ahead[1:]
		}
		data, err := l.read(ctx, f)
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		var fault *Unreadable
		if lost, ok := err.(outage); ok { //nolint:errorlint // fetch does not wrap it
			return fmt.Errorf("download %q: %w", f.Name, lost.error)
		}
		if err != nil {
			fault = &Unreadable{err}
		}
		if err := use(f, data, fault); err != nil {
			return err
		}
	}
	return nil
}

// outage is a failure of the source as a whole, which ends the init job. If it counted as one
// file's fault, good documents would be dropped from the index whenever the network fails.
type outage struct{ error }

// fetch downloads a file, and returns it as a local one.
func (l *Listing) fetch(ctx context.Context, f File) File {
	if f.fault != nil {
		return f
	}
	body, err := f.open(ctx)
	if own, ok := err.(*Unreadable); ok { //nolint:errorlint // a bucket does not wrap it
		f.fault = own.Cause
		return f
	}
	var saved *os.File
	if err == nil {
		saved, _, err = l.save(io.LimitReader(body, l.options.MaxFile+1))
		_ = body.Close()
	}
	if err == nil {
		err = saved.Close()
	}
	if err != nil {
		f.fault = outage{err}
		return f
	}
	f.open = func(context.Context) (io.ReadCloser, error) {
		file, err := os.Open(saved.Name())
		return tempFile{file}, err
	}
	return f
}

// tempFile is a download that is removed when it is closed.
type tempFile struct{ *os.File }

func (s tempFile) Close() error {
	_ = s.File.Close()
	return os.Remove(s.Name())
}

// save copies a stream to a new file in the scratch folder, which it leaves open.
func (l *Listing) save(from io.Reader) (*os.File, int64, error) {
	file, err := os.CreateTemp(l.options.Scratch, "download-")
	if err != nil {
		return nil, 0, err
	}
	size, err := io.Copy(file, from)
	if err != nil {
		_ = file.Close()
		return nil, 0, err
	}
	return file, size, nil
}

func (l *Listing) read(ctx context.Context, f File) ([]byte, error) {
	if f.fault != nil {
		return nil, f.fault
	}
	body, err := f.open(ctx)
	if err != nil {
		return nil, err
	}
	defer body.Close()
	data := bytes.NewBuffer(make([]byte, 0, max(f.size, 0)+bytes.MinRead))
	if _, err := data.ReadFrom(io.LimitReader(body, l.options.MaxFile+1)); err != nil {
		return nil, err
	}
	if int64(data.Len()) > l.options.MaxFile { // it has grown since it was listed
		return nil, l.fileTooLarge()
	}
	return data.Bytes(), nil
}
