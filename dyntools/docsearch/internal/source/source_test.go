package source

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func newListing(t *testing.T) *Listing {
	l := &Listing{options: Options{Wanted: func(name string) bool { return strings.HasSuffix(name, ".md") }, Scratch: t.TempDir(), MaxUnpacked: 1 << 20, MaxFile: 1 << 20}}
	t.Cleanup(l.Close)
	return l
}

// These hosts are only compared. Nothing connects to them.
func TestIsMetadata(t *testing.T) {
	for host, want := range map[string]bool{
		"169.254.169.254": true, "169.254.170.2": true, "::ffff:169.254.169.254": true, "fe80::1%eth0": true, "FD00:EC2:0::254": true,
		"Metadata.Google.Internal.": true, "127.0.0.1": false, "10.0.0.1": false, "fd00::1": false, "example.com": false,
	} {
		if isMetadata(host) != want {
			t.Errorf("%s: want %t", host, want)
		}
	}
}

// A loopback server stands for the barred host, by its name and then by its address.
func TestRedirectCannotReachABarredHost(t *testing.T) {
	target := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("the barred host was reached") }))
	defer target.Close()
	for _, barred := range []func(string) bool{
		func(host string) bool { return host == "localhost" },
		func(host string) bool { return host != "localhost" },
	} {
		transport := newListing(t).transport(barred)
		client := http.Client{Transport: redirecting{transport, strings.Replace(target.URL, "127.0.0.1", "localhost", 1)}}
		if response, err := client.Get(target.URL + "/first"); err == nil {
			response.Body.Close()
		} else if !errors.Is(err, errMetadata) {
			t.Errorf("got %v", err)
		}
	}
}

// redirecting answers the path /first itself.
type redirecting struct {
	http.RoundTripper
	to string
}

func (d redirecting) RoundTrip(r *http.Request) (*http.Response, error) {
	if r.URL.Path != "/first" {
		return d.RoundTripper.RoundTrip(r)
	}
	return &http.Response{StatusCode: http.StatusFound, Header: http.Header{"Location": {d.to}}, Body: http.NoBody}, nil
}

// repeated is an archive's stream that has the same entry many times.
func repeated(entry []byte, count int) io.Reader {
	readers := make([]io.Reader, count)
	for i := range readers {
		readers[i] = bytes.NewReader(entry)
	}
	return io.MultiReader(readers...)
}

func TestTarHeadersAreBounded(t *testing.T) {
	long := strings.Repeat("a", 900<<10)
	for _, header := range []tar.Header{{Name: long + ".md"}, {Name: "a.png", PAXRecords: map[string]string{"comment": long}}} {
		var entry bytes.Buffer
		check(t, tar.NewWriter(&entry).WriteHeader(&header))
		if err := newListing(t).addTar(t.Context(), repeated(entry.Bytes(), 100)); !errors.Is(err, errLongListing) {
			t.Errorf("%.10s: got %v", header.Name, err)
		}
	}
}

func TestZipDirectoryIsBounded(t *testing.T) {
	var file bytes.Buffer
	archive, comment := zip.NewWriter(&file), strings.Repeat("a", 60_000)
	for i := range maxListed/len(comment) + 1 {
		_, err := archive.CreateHeader(&zip.FileHeader{Name: fmt.Sprint(i), Comment: comment})
		check(t, err)
	}
	check(t, archive.Close())
	if err := newListing(t).addZip(io.NewSectionReader(bytes.NewReader(file.Bytes()), 0, int64(file.Len()))); !errors.Is(err, errLongListing) {
		t.Errorf("got %v", err)
	}
}

func TestDevelopmentStorage(t *testing.T) {
	t.Setenv("AZURE_STORAGE_CONNECTION_STRING", "UseDevelopmentStorage=true;")
	client, err := openAzure("docs", nil) // it sends nothing
	if check(t, err); client.URL() != "http://127.0.0.1:10000/devstoreaccount1/docs" {
		t.Errorf("got %s", client.URL())
	}
}
