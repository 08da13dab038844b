//go:build unix

package docsearch

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"
)

// entry is a file of an archive, or a link to content.
type entry struct {
	name, content string
	link          bool
}

func zipOf(t *testing.T, entries ...entry) []byte {
	var out bytes.Buffer
	archive := zip.NewWriter(&out)
	for _, e := range entries {
		header := &zip.FileHeader{Name: e.name, Method: zip.Deflate}
		if e.link {
			header.SetMode(fs.ModeSymlink)
		}
		file, err := archive.CreateHeader(header)
		check(t, err)
		_, err = io.WriteString(file, e.content)
		check(t, err)
	}
	check(t, archive.Close())
	return out.Bytes()
}

func tarGzOf(t *testing.T, entries ...entry) []byte {
	var out bytes.Buffer
	packed := gzip.NewWriter(&out)
	archive := tar.NewWriter(packed)
	for _, e := range entries {
		if e.link {
			check(t, archive.WriteHeader(&tar.Header{Name: e.name, Typeflag: tar.TypeSymlink, Linkname: e.content}))
			continue
		}
		check(t, archive.WriteHeader(&tar.Header{Name: e.name, Size: int64(len(e.content))}))
		_, err := io.WriteString(archive, e.content)
		check(t, err)
	}
	check(t, errors.Join(archive.Close(), packed.Close()))
	return out.Bytes()
}

// site serves one file at every path, and counts its downloads.
type site struct {
	*httptest.Server
	content   atomic.Pointer[[]byte]
	downloads atomic.Int32
}

func newSite(t *testing.T, content []byte) *site {
	s := &site{}
	s.content.Store(&content)
	s.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		content := *s.content.Load()
		tag := fmt.Sprintf(`"%x"`, sha256.Sum256(content))
		if w.Header().Set("ETag", tag); r.Header.Get("If-None-Match") != tag {
			s.downloads.Add(1)
		}
		http.ServeContent(w, r, "", time.Time{}, bytes.NewReader(content))
	}))
	t.Cleanup(s.Close)
	return s
}

func downloads(m *machine) []string {
	return slices.DeleteFunc(m.files(""), func(name string) bool {
		return !strings.Contains(name, "/download-") && !strings.Contains(name, "/unpacked-")
	})
}

func noDownloads(m *machine) {
	m.Helper()
	if left := downloads(m); len(left) > 0 {
		m.Fatalf("left behind: %q", left)
	}
}

func eachArchive(t *testing.T, test func(t *testing.T, pack func(...entry) []byte)) {
	t.Parallel()
	for name, pack := range map[string]func(*testing.T, ...entry) []byte{"zip": zipOf, "tar.gz": tarGzOf} {
		t.Run(name, func(t *testing.T) { test(t, func(entries ...entry) []byte { return pack(t, entries...) }) })
	}
}

func TestArchiveOverHTTP(t *testing.T) {
	eachArchive(t, func(t *testing.T, pack func(...entry) []byte) {
		kept := entry{name: "./guide/a.md", content: "heron"}
		s := newSite(t, pack(kept, entry{name: "b.txt", content: "old"}, entry{name: "b.txt", content: "ibis"},
			entry{name: `win\c.txt`, content: "crane"}, entry{name: "__MACOSX/._a.md", content: "\x00"}))
		m := newMachine(t, fmt.Sprintf("source = '%s/download?id=7'", s.URL))
		h := m.serve()
		h.completes("3 new or changed, 0 unchanged, 0 removed.")
		h.finds("heron ibis crane old", "b.txt", "guide/a.md", "win/c.txt")
		if h.completes("3 unchanged"); s.downloads.Load() != 1 {
			t.Errorf("an unchanged archive was downloaded %d times", s.downloads.Load())
		}

		second := pack(kept, entry{name: "b.txt", content: "swan"})
		s.content.Store(new(second[:len(second)-5]))
		h.fails(`"download"`)
		h.finds("ibis swan crane", "b.txt", "win/c.txt")
		s.content.Store(&second)
		h.completes("1 new or changed, 1 unchanged, 1 removed")
		h.finds("ibis crane")
		h.finds("swan", "b.txt")
		noDownloads(m)
	})
}

func TestNoEntryLeadsOutside(t *testing.T) {
	eachArchive(t, func(t *testing.T, pack func(...entry) []byte) {
		outside := t.TempDir()
		check(t, os.WriteFile(filepath.Join(outside, "private.md"), []byte("walrus"), 0o600))
		s := newSite(t, pack(
			entry{name: "a.md", content: "heron"},
			entry{name: "../up.md", content: "walrus"},
			entry{name: outside + "/absolute.md", content: "walrus"},
			entry{name: "link.md", content: outside + "/private.md", link: true},
			entry{name: "door", content: outside, link: true},
			entry{name: "door/through.md", content: "ibis"},
		))
		m := newMachine(t, fmt.Sprintf("source = '%s/a'", s.URL))
		h := m.serve()
		h.completes("Could not read 3 files", `"../up.md" (its name leads outside`, "absolute.md", `"link.md" (it is a link`)
		h.finds("heron walrus private", "a.md")
		if entries, _ := os.ReadDir(outside); len(entries) != 1 || strings.Contains(fmt.Sprint(m.files("")), ".md") {
			t.Errorf("written: %v and %q", entries, m.files(""))
		}
	})
}

func TestArchivePastTheLimit(t *testing.T) {
	eachArchive(t, func(t *testing.T, pack func(...entry) []byte) {
		half := strings.Repeat("a ", 300<<10)
		s := newSite(t, pack(entry{name: "a.txt", content: half}, entry{name: "b.bin", content: half}))
		m := newMachine(t, fmt.Sprintf("source = '%s/a'\nmax_unpacked_size = '1MiB'", s.URL))
		m.serve().fails("larger than 1.0 MiB unpacked", "max_unpacked_size")
		noDownloads(m)
	})
}

// The archive stops after its header, so only a refusal before unpacking names the limit.
func TestDefaultLimit(t *testing.T) {
	t.Parallel()
	var out bytes.Buffer
	check(t, tar.NewWriter(&out).WriteHeader(&tar.Header{Name: "a.txt", Size: 500<<20 + 1}))
	newMachine(t, fmt.Sprintf("source = '%s/a.tar'", newSite(t, out.Bytes()).URL)).serve().fails("larger than 500 MiB")
}

func TestWebPage(t *testing.T) {
	t.Parallel()
	s := newSite(t, []byte("<html><h1>Birds</h1><p>heron"))
	h := newMachine(t, fmt.Sprintf("source = '%s/birds'", s.URL)).serve()
	h.completes()
	h.finds("heron", "birds.html")
	newMachine(t, fmt.Sprintf("source = '%s/login.zip'", s.URL)).serve().fails("not a zip", "a web page")
}

func TestServerNamesTheEncoding(t *testing.T) {
	t.Parallel()
	s := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "text/html; charset=windows-1251")
		fmt.Fprint(w, "<p>\xe4\xee\xec")
	}))
	defer s.Close()
	h := newMachine(t, fmt.Sprintf("source = '%s/page'", s.URL)).serve()
	h.completes()
	h.finds("дом", "page.html")
}

func TestOldZipNames(t *testing.T) {
	t.Parallel()
	h := newMachine(t, fmt.Sprintf("source = '%s/a.zip'", newSite(t, zipOf(t, entry{name: "caf\x82.md", content: "heron"})).URL)).serve()
	h.completes()
	h.finds("heron", "café.md")
}

func TestAddressStaysSecret(t *testing.T) {
	t.Parallel()
	refusing := httptest.NewServer(http.NotFoundHandler())
	defer refusing.Close()
	for host, want := range map[string]string{refusing.Listener.Addr().String(): "404", "127.0.0.1:" + freePorts(t, 1)[0]: "refused"} {
		h := newMachine(t, fmt.Sprintf("source = 'http://me:hunter2@%s/a.zip?sig=hunter2'", host)).serve()
		detail := h.fails(want).ErrorDetail
		said, _ := h.call("docs", query{Query: "a"})
		lacks(t, detail+said+h.Stderr(), "hunter2")
	}
}

func TestDownloadIsRemovedAfterACrash(t *testing.T) {
	t.Parallel()
	slow := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = w.Write(make([]byte, 1<<16))
		<-r.Context().Done()
	}))
	t.Cleanup(slow.Close)
	m := newMachine(t, fmt.Sprintf("source = '%s/a.zip'", slow.URL))
	download := func(h *host) {
		for h.start(false); len(downloads(m)) == 0; {
			if h.request("tool/init/read", map[string]string{"tool": "docs"}, &h.job); h.job.ended() {
				t.Fatalf("%+v", h.job)
			}
		}
	}
	h := m.serve()
	download(h)
	h.request("tool/init/cancel", map[string]string{"tool": "docs"}, &h.job)
	noDownloads(m)

	download(h)
	h.Close()
	h = m.serve()
	h.request("tool/init/read", map[string]string{"tool": "docs"}, &h.job)
	contains(t, h.job.State, "failed")
	noDownloads(m)
}
