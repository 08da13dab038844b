package source

import (
	"context"
	"errors"
	"fmt"
	"io"
	"mime"
	"net/http"
	"net/url"
	"path"
	"slices"
	"strings"
)

// withoutAddress drops the address from a client's error: its query or its user
// may be a credential.
func withoutAddress(err error) error {
	if failed, ok := errors.AsType[*url.Error](err); ok {
		return withoutAddress(failed.Err)
	}
	return err
}

func (l *Listing) addWeb(ctx context.Context, address string) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil {
		return withoutAddress(err)
	}
	// Only the ETag is used. Last-Modified counts whole seconds, and so can miss a change.
	if l.options.Stamp != "" {
		request.Header.Set("If-None-Match", l.options.Stamp)
	}
	client := http.Client{Transport: l.transport(isMetadata), CheckRedirect: checkRedirect}
	response, err := client.Do(request)
	if err != nil {
		return fmt.Errorf("download from %s: %w", request.URL.Host, withoutAddress(err))
	}
	defer response.Body.Close()
	switch code := response.StatusCode; {
	case code == http.StatusNotModified && l.options.Stamp != "":
		return ErrUnchanged
	case code != http.StatusOK:
		return fmt.Errorf("%s answered %d %s", request.URL.Host, code, http.StatusText(code))
	}
	l.Stamp = response.Header.Get("ETag")
	mediaType, parameters, _ := mime.ParseMediaType(response.Header.Get("Content-Type"))
	l.Charset = parameters["charset"]
	err = l.addDownload(ctx, l.webName(request.URL, mediaType), response.Body, response.ContentLength)
	if errors.Is(err, errUnknownFormat) && mediaType == "text/html" {
		err = fmt.Errorf("%w; the server sent a web page, as for a sign-in", err)
	}
	return err
}

func checkRedirect(next *http.Request, earlier []*http.Request) error {
	next.Header.Del("Referer") // it would pass on the query
	if len(earlier) >= 10 {
		return errors.New("it redirects more than 10 times")
	}
	return nil
}

// webName is the last part of the address, with an extension from the media type
// if it needs one.
func (l *Listing) webName(address *url.URL, mediaType string) string {
	name := strings.TrimLeft(path.Base(address.Path), "./")
	if name == "" {
		name = "index"
	}
	isArchive := slices.Contains([]string{".zip", ".gz", ".tgz", ".tar"}, strings.ToLower(path.Ext(name)))
	if isArchive || l.options.Wanted(name) {
		return name
	}
	return name + map[string]string{
		"text/markdown": ".md", "text/plain": ".txt", "application/pdf": ".pdf", "text/html": ".html",
		"application/xhtml+xml": ".html", "text/csv": ".csv", "application/json": ".json",
	}[mediaType]
}

// addDownload adds a source that is one remote file. Its size may be unknown.
func (l *Listing) addDownload(ctx context.Context, name string, body io.Reader, size int64) error {
	if size > l.options.MaxUnpacked {
		return fmt.Errorf("%q: %w", name, l.tooLarge())
	}
	limited := io.LimitReader(body, l.options.MaxUnpacked+1)
	file, size, err := l.save(io.TeeReader(limited, &meter{report: l.options.Downloaded}))
	if err != nil {
		return fmt.Errorf("download %q: %w", name, withoutAddress(err))
	}
	l.closers = append(l.closers, file.Close)
	if size > l.options.MaxUnpacked {
		return fmt.Errorf("%q: %w", name, l.tooLarge())
	}
	return l.addSingleFile(ctx, name, io.NewSectionReader(file, 0, size))
}

// meter reports how many bytes have been written to it.
type meter struct {
	report func(int64)
	total  int64
}

func (m *meter) Write(p []byte) (int, error) {
	m.total += int64(len(p))
	m.report(m.total)
	return len(p), nil
}
