//go:build unix

package docsearch

import (
	"encoding/base64"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/container"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/sas"
	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"
)

// bucket is a bucket on a real server, and the variables that lead to it.
type bucket struct {
	address string
	host    string
	env     []string
	put     func(key, content string) error
	remove  func(key string) error
}

// keys fills more than a page of either listing.
const keys = 1050

const oddKey = "odd/a b+c%20&é?#.md"

func (b bucket) fill(t *testing.T) {
	for i := range keys { // one at a time: SeaweedFS 4.18 fails some of the uploads that overlap
		check(t, b.put(fmt.Sprintf("docs/%04d.md", i), fmt.Sprintf("# Note\n\nIt holds word%d.", i)))
	}
	for key, content := range map[string]string{
		"docs/" + oddKey: "pelican", "docs/broken.pdf": "not a PDF", "docs/logo.png": "\x89PNG",
		"docs-old/a.md": "walrus", "few/a.txt": "heron", "packed.zip": string(zipOf(t, entry{name: "in/a.md", content: "ibis"})),
	} {
		check(t, b.put(key, content))
	}
}

// counted returns variables that lead through a proxy, which counts the downloads.
// While the count is below zero, it breaks them off.
func (b bucket) counted(t *testing.T) (env []string, downloads *atomic.Int32) {
	downloads = new(atomic.Int32)
	server := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: b.host})
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.RawQuery == "" && downloads.Add(1) < 0 {
			w.Header().Set("Last-Modified", time.Now().UTC().Format(http.TimeFormat))
			w.Header().Set("Content-Length", "5")
			fmt.Fprint(w, "ot")
			return
		}
		server.ServeHTTP(w, r)
	}))
	t.Cleanup(proxy.Close)
	for _, variable := range b.env {
		env = append(env, strings.Replace(variable, b.host, proxy.Listener.Addr().String(), 1))
	}
	return env, downloads
}

// testBucket holds for both services.
func testBucket(t *testing.T, b bucket) {
	b.fill(t)
	env, downloads := b.counted(t)
	m := newMachine(t, fmt.Sprintf("source = '%s/docs'", b.address), env...)
	h := m.serve()
	done := h.completes(fmt.Sprintf("%d new or changed", keys+1), "1 file of another format", `Could not read 1 file: "broken.pdf"`)
	if done.Progress.DocumentsProcessed != keys+2 || done.Progress.TotalDocuments != keys+2 {
		t.Errorf("the progress is %+v", done.Progress)
	}
	h.finds("word0", "0000.md")
	h.finds("word1049", "1049.md")
	h.finds("pelican", oddKey)
	h.finds("walrus")

	check(t, b.put("docs/1040.md", "otter"))
	downloads.Store(-100)
	h.fails(`download "1040.md"`, "unexpected EOF")
	h.finds("word1040", "1040.md")
	check(t, b.remove("docs/1041.md"))
	downloads.Store(0)
	if h.completes("1 new or changed", "1 removed", "broken.pdf"); downloads.Load() != 1 {
		t.Errorf("%d downloads for one changed document", downloads.Load())
	}
	h.finds("otter", "1040.md")
	h.finds("word1040 word1041")
	noDownloads(m)

	one := newMachine(t, fmt.Sprintf("source = '%s/packed.zip'", b.address), b.env...).serve()
	one.completes("1 new or changed")
	one.finds("ibis", "in/a.md")
	one.completes("1 unchanged")
	check(t, b.remove("packed.zip"))
	one.fails("no such key")
	one.finds("ibis", "in/a.md")

	newMachine(t, fmt.Sprintf("source = '%s/docs/'\nmax_unpacked_size = '10KiB'", b.address), b.env...).serve().fails("larger than 10 KiB", "max_unpacked_size")
	newMachine(t, fmt.Sprintf("source = '%s-missing/'", b.address), b.env...).serve().fails("404")
}

func TestS3(t *testing.T) {
	t.Parallel()
	const id, secret = "TESTER", "s3-test-secret"
	weed, dir, ports := peer(t, "../../bin/s3/bin/weed", "weed"), t.TempDir(), freePorts(t, 8)
	check(t, os.WriteFile(filepath.Join(dir, "s3.json"), fmt.Appendf(nil,
		`{"identities": [{"name": "tester", "credentials": [{"accessKey": %q, "secretKey": %q}], "actions": ["Admin"]}]}`, id, secret), 0o600))
	command := []string{
		"env", "WEED_MASTER_VOLUME_GROWTH_COPY_1=1", // uploads would otherwise wait for more volumes
		weed, "server", "-dir=.", "-ip=127.0.0.1", "-ip.bind=127.0.0.1", "-master.peers=none", "-master.telemetry=false",
		"-master.volumeSizeLimitMB=64", "-volume.max=32", "-volume.minFreeSpace=1MiB", "-filer.localSocket=filer.sock",
		"-s3", "-s3.config=s3.json", "-s3.port.iceberg=0", "-s3.localSocket=s3.sock",
	}
	for i, server := range []string{"s3", "master", "volume", "filer"} {
		command = append(command, "-"+server+".port="+ports[2*i], "-"+server+".port.grpc="+ports[2*i+1])
	}
	client, err := minio.New("127.0.0.1:"+ports[0], &minio.Options{Creds: credentials.NewStaticV4(id, secret, ""), Region: "us-east-1", MaxRetries: 3})
	check(t, err)
	endpoint := client.EndpointURL().String()
	b := bucket{
		address: "s3://library",
		host:    client.EndpointURL().Host,
		env:     []string{"AWS_ENDPOINT_URL=" + endpoint, "AWS_ACCESS_KEY_ID=" + id, "AWS_SECRET_ACCESS_KEY=" + secret},
		put: func(key, content string) error {
			_, err := client.PutObject(t.Context(), "library", key, strings.NewReader(content), int64(len(content)), minio.PutObjectOptions{})
			return err
		},
		remove: func(key string) error {
			return client.RemoveObject(t.Context(), "library", key, minio.RemoveObjectOptions{})
		},
	}
	runPeer(t, dir, func() error {
		_ = client.MakeBucket(t.Context(), "library", minio.MakeBucketOptions{}) // the upload tells
		return b.put("ready", "yes")
	}, command...)
	testBucket(t, b)

	const few = "source = 's3://library/few/'"
	// Were the endpoint not found in the file, this keeps the request from AWS.
	closed := "HTTPS_PROXY=http://127.0.0.1:" + freePorts(t, 1)[0]
	for _, settings := range []string{"endpoint_url = " + endpoint, "services = own\n[services own]\ns3 =\n  endpoint_url = " + endpoint} {
		m := newMachine(t, few, "AWS_PROFILE=work", closed)
		m.write(".aws/config", "[profile work]\nregion = us-east-1\n"+settings+"\n")
		m.write(".aws/credentials", "[work]\naws_access_key_id = "+id+"\naws_secret_access_key = "+secret+"\n")
		m.serve().completes("1 new or changed")
	}
	newMachine(t, few, b.env[0]).serve().fails("403", "no credentials were found")
	newMachine(t, few, b.env[0], "AWS_PROFILE=absent").serve().fails("get the credentials")
	refused := newMachine(t, few, b.env[0], b.env[1], "AWS_SECRET_ACCESS_KEY=wrong-secret").serve().fails("403 SignatureDoesNotMatch")
	lacks(t, refused.ErrorDetail, "wrong-secret")
}

func TestAzure(t *testing.T) {
	t.Parallel()
	azurite, port := peer(t, "../peers/azurite/node_modules/.bin/azurite-blob"), freePorts(t, 1)[0]
	key, endpoint := base64.StdEncoding.EncodeToString([]byte("azure-test-key")), "http://127.0.0.1:"+port+"/tester"
	connection := fmt.Sprintf("DefaultEndpointsProtocol=http;AccountName=tester;AccountKey=%s;BlobEndpoint=%s;", key, endpoint)
	var options container.ClientOptions
	options.Retry.MaxRetries = -1
	client, err := container.NewClientFromConnectionString(connection, "library", &options)
	check(t, err)
	runPeer(t, t.TempDir(), func() error { _, err := client.Create(t.Context(), nil); return err },
		"env", "AZURITE_ACCOUNTS=tester:"+key, azurite, "--blobHost", "127.0.0.1", "--blobPort", port, "--inMemoryPersistence", "--disableTelemetry", "--silent")
	testBucket(t, bucket{
		address: "az://library",
		host:    "127.0.0.1:" + port,
		env:     []string{"AZURE_STORAGE_CONNECTION_STRING=" + connection},
		put: func(key, content string) error {
			_, err := client.NewBlockBlobClient(key).UploadBuffer(t.Context(), []byte(content), nil)
			return err
		},
		remove: func(key string) error { _, err := client.NewBlobClient(key).Delete(t.Context(), nil); return err },
	})

	const few = "source = 'az://library/few/'"
	at := "AZURE_STORAGE_SERVICE_ENDPOINT=" + endpoint
	newMachine(t, few, at, "AZURE_STORAGE_ACCOUNT=tester", "AZURE_STORAGE_KEY="+key).serve().completes("1 new or changed")
	m := newMachine(t, few)
	m.write(".azure/config", "[storage]\nconnection_string = "+connection+"\n")
	m.serve().completes("1 new or changed")
	newMachine(t, few).serve().fails("AZURE_STORAGE_CONNECTION_STRING")

	shared, err := container.NewSharedKeyCredential("tester", key)
	check(t, err)
	token, err := sas.BlobSignatureValues{ContainerName: "library", Permissions: "rl", ExpiryTime: time.Now().Add(time.Hour).UTC()}.SignWithSharedKey(shared)
	check(t, err)
	newMachine(t, few, at, "AZURE_STORAGE_SAS_TOKEN=?"+token.Encode()).serve().completes("1 new or changed")
	gone := "AZURE_STORAGE_SERVICE_ENDPOINT=http://127.0.0.1:" + freePorts(t, 1)[0] + "/tester"
	failed := newMachine(t, few, gone, "AZURE_STORAGE_SAS_TOKEN="+token.Encode()).serve().fails("connection refused")
	lacks(t, failed.ErrorDetail, url.QueryEscape(token.Signature()))
}
