package source

import (
	"encoding/xml"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

// These servers give the replies that SeaweedFS and Azurite, in conformance/docsearch,
// cannot be made to.

// serveBuckets leads both services to a handler, and away from the machine's settings.
func serveBuckets(t *testing.T, handler http.HandlerFunc) (address string) {
	server, home := httptest.NewServer(handler), t.TempDir()
	t.Cleanup(server.Close)
	for _, variable := range os.Environ() {
		if name, _, _ := strings.Cut(variable, "="); strings.HasPrefix(name, "AWS_") || strings.HasPrefix(name, "AZURE_") {
			t.Setenv(name, "")
		}
	}
	for name, value := range map[string]string{
		"AWS_ENDPOINT_URL": server.URL, "AWS_REGION": "us-east-1", "AZURE_STORAGE_SERVICE_ENDPOINT": server.URL,
		"AWS_CONFIG_FILE": filepath.Join(home, "config"), "AWS_SHARED_CREDENTIALS_FILE": filepath.Join(home, "credentials"),
	} {
		t.Setenv(name, value)
	}
	return server.URL
}

// readAll shows each file of a source with its content or its fault.
func readAll(t *testing.T, address string) string {
	s, err := Parse(address, "")
	check(t, err)
	options := newListing(t).options
	options.Downloaded = func(int64) {}
	l, err := s.List(t.Context(), options)
	if err != nil {
		return "error: " + err.Error()
	}
	defer l.Close()
	shown := fmt.Sprint(l.Others, " others")
	check(t, l.Each(t.Context(), func(f File, data []byte, fault *Unreadable) error {
		if fault != nil {
			data = []byte(fault.Error())
		}
		shown += fmt.Sprintf(", %s: %s", f.Name, data)
		return nil
	}))
	return shown
}

func TestOneObjectDoesNotStopTheOthers(t *testing.T) {
	serveBuckets(t, func(w http.ResponseWriter, r *http.Request) {
		switch name := strings.TrimSuffix(path.Base(r.URL.Path), ".md"); name {
		case "docs":
			fmt.Fprint(w, "<ListBucketResult>")
			for _, key := range []string{"InvalidObjectState", "InvalidRequest", "KMS.DisabledException", "uncached"} {
				fmt.Fprintf(w, "<Contents><Key>%s.md</Key></Contents>", key)
			}
			fmt.Fprint(w, "</ListBucketResult>")
		case "uncached":
			w.Header().Set("Last-Modified", time.Now().UTC().Format(http.TimeFormat))
			w.Header().Set("Expires", "0")
			fmt.Fprint(w, "heron")
		default:
			http.Error(w, "<Error><Code>"+name+"</Code></Error>", http.StatusBadRequest)
		}
	})
	const want = "0 others, InvalidObjectState.md: the server answered 400 InvalidObjectState, InvalidRequest.md: the server answered 400 InvalidRequest, " +
		"KMS.DisabledException.md: the server answered 400 KMS.DisabledException, uncached.md: heron"
	if got := readAll(t, "s3://docs/"); got != want {
		t.Errorf("got %s", got)
	}
}

func TestOneBlobDoesNotStopTheOthers(t *testing.T) {
	for code, stops := range map[string]bool{"AuthorizationPermissionMismatch": false, "KeyVaultEncryptionKeyNotFound": false, "AuthenticationFailed": true} {
		serveBuckets(t, func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("x-ms-error-code", code)
			w.WriteHeader(http.StatusForbidden)
		})
		client, err := openAzure("docs", &http.Transport{})
		check(t, err)
		_, err = azureContainer{client}.open(t.Context(), "a.md")
		if _, alone := errors.AsType[*Unreadable](err); alone == stops || !strings.Contains(fmt.Sprint(err), code) {
			t.Errorf("%s: got %#v", code, err)
		}
	}
}

func TestOtherMarkupIsNoEmptyBucket(t *testing.T) {
	const page = "<html><body>Sign in</body></html>"
	for label, body := range map[string]string{
		"text/html": page, "text/plain": page, "application/xml": "<ListAllMyBucketsResult><Buckets/></ListAllMyBucketsResult>",
		"text/xml": "<ListBucketsResult/>",
	} {
		serveBuckets(t, func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Type", label)
			fmt.Fprint(w, body)
		})
		for _, address := range []string{"s3://docs/", "az://docs/"} {
			if got := readAll(t, address); !strings.Contains(got, errNoListing.Error()) {
				t.Errorf("%s as %s: got %s", address, label, got)
			}
		}
	}
}

func TestListingIsReadWhateverItsLabel(t *testing.T) {
	serveBuckets(t, func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "text/html; charset=utf-8")
		w.Header().Set("Last-Modified", time.Now().UTC().Format(http.TimeFormat))
		if r.URL.Query().Has("list-type") {
			fmt.Fprint(w, xml.Header+"<ListBucketResult><Contents><Key>a.md</Key></Contents></ListBucketResult>")
		} else {
			fmt.Fprint(w, "heron")
		}
	})
	if got := readAll(t, "s3://docs/"); got != "0 others, a.md: heron" {
		t.Errorf("got %s", got)
	}
}

func TestFileDoesNotStandInForAFolderThatCouldNotBeListed(t *testing.T) {
	serveBuckets(t, func(w http.ResponseWriter, r *http.Request) {
		switch r.URL.Query().Get("prefix") {
		case "v1.md/":
			http.Error(w, "<Error><Code>AccessDenied</Code></Error>", http.StatusForbidden)
		case "v1.md":
			fmt.Fprint(w, "<ListBucketResult>")
			for _, key := range []string{"v1.md", "v1.md.old", "v1.md/a.md"} {
				fmt.Fprintf(w, "<Contents><Key>%s</Key></Contents>", key)
			}
			fmt.Fprint(w, "</ListBucketResult>")
		}
	})
	if got := readAll(t, "s3://docs/v1.md"); !strings.Contains(got, "AccessDenied") {
		t.Errorf("got %s", got)
	}
}

func TestAzureAccountWithRealFolders(t *testing.T) {
	const file = "<Blob><Name>v1.md/a.md</Name><Properties><ResourceType>file</ResourceType></Properties></Blob>"
	folder := func(name string) string {
		return "<Blob><Name>" + name + "</Name><Properties><ResourceType>directory</ResourceType></Properties></Blob>"
	}
	serveBuckets(t, func(w http.ResponseWriter, r *http.Request) {
		blobs, known := map[string]string{"": folder("empty") + folder("v1.md") + file, "v1.md/a.md": file, "none/": ""}[r.URL.Query().Get("prefix")]
		switch {
		case !r.URL.Query().Has("comp"):
			fmt.Fprint(w, "heron")
		case known:
			fmt.Fprintf(w, "<EnumerationResults><Blobs>%s</Blobs></EnumerationResults>", blobs)
		default:
			w.WriteHeader(http.StatusBadRequest)
		}
	})
	for address, want := range map[string]string{
		"az://docs/": "0 others, v1.md/a.md: heron", "az://docs/v1.md/a.md": "0 others, a.md: heron", "az://docs/none/": "0 others",
	} {
		if got := readAll(t, address); got != want {
			t.Errorf("%s: got %s", address, got)
		}
	}
}

func TestHalfOfAKeyIsRefused(t *testing.T) {
	serveBuckets(t, func(http.ResponseWriter, *http.Request) { t.Error("a request was sent") })
	t.Setenv("AWS_ACCESS_KEY_ID", "TESTER")
	if got := readAll(t, "s3://docs/"); !strings.Contains(got, "must be set together") {
		t.Errorf("got %s", got)
	}
}

func TestDefaultProfileHasTwoSpellings(t *testing.T) {
	address := serveBuckets(t, nil)
	t.Setenv("AWS_ENDPOINT_URL", "")
	for _, section := range []string{"default", "profile default"} {
		check(t, os.WriteFile(os.Getenv("AWS_CONFIG_FILE"), []byte("["+section+"]\r\nendpoint_url = "+address+"\r\n"), 0o600))
		if endpoint, _, err := s3Endpoint(); err != nil || endpoint.String() != address { // it sends nothing
			t.Errorf("[%s]: got %v, %v", section, endpoint, err)
		}
	}
}
