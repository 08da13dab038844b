package source

import (
	"bufio"
	"bytes"
	"context"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"iter"
	"net/http"
	"strings"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"
)

type s3Bucket struct {
	client    *minio.Client
	name      string
	anonymous bool
}

func (l *Listing) addS3(ctx context.Context, name, prefix string) error {
	barred := func(host string) bool { return !l.options.InstanceCredentials && isMetadata(host) }
	b, err := openS3(ctx, name, l.transport(barred), l.options.InstanceCredentials)
	if err == nil {
		err = l.addBucket(ctx, b, prefix)
	}
	if err != nil {
		return fmt.Errorf("s3://%s/%s: %w", name, prefix, err)
	}
	return nil
}

func openS3(ctx context.Context, name string, transport http.RoundTripper, instance bool) (*s3Bucket, error) {
	endpoint, region, err := s3Endpoint()
	if err != nil {
		return nil, err
	}
	within := &credentials.CredContext{Client: &http.Client{Transport: transport}, Context: ctx}
	keys, anonymous, err := s3Credentials(within, instance)
	if err != nil {
		return nil, fmt.Errorf("get the credentials: %w", withoutAddress(err))
	}
	client, err := minio.New(endpoint.Host, &minio.Options{
		Creds:      keys,
		Secure:     endpoint.Scheme == "https",
		Region:     region,
		Transport:  s3Replies{transport},
		MaxRetries: 4,
	})
	return &s3Bucket{client, name, anonymous}, err
}

// s3Replies is a transport that deals with two kinds of reply that the library misreads.
type s3Replies struct{ http.RoundTripper }

func (t s3Replies) RoundTrip(request *http.Request) (*http.Response, error) {
	response, err := t.RoundTripper.RoundTrip(request)
	if err != nil {
		return nil, err
	}
	// An uploader may set Expires to 0, and the library refuses an object unless it is a date.
	response.Header.Del("Expires")
	if response.StatusCode != http.StatusOK || !request.URL.Query().Has("list-type") {
		return response, nil
	}
	// The library takes any XML for a listing, so the body is checked here. Content-Type is no
	// help, since some emulators send text/html.
	body := bufio.NewReader(response.Body)
	head, err := body.Peek(body.Size())
	if err == nil || errors.Is(err, io.EOF) {
		err = checkListing(head)
	}
	if err != nil {
		_ = response.Body.Close()
		return nil, err
	}
	response.Body = struct {
		io.Reader
		io.Closer
	}{body, response.Body}
	return response, nil
}

// checkListing fails unless the root element is that of a list of keys. It is ListBucketResult
// on AWS, and has similar names on other servers.
func checkListing(head []byte) error {
	decoder := xml.NewDecoder(bytes.NewReader(head))
	for {
		token, err := decoder.RawToken()
		root, found := token.(xml.StartElement)
		switch name := root.Name.Local; {
		case strings.HasPrefix(name, "ListObjects"),
			strings.HasPrefix(name, "ListBucket") && !strings.HasPrefix(name, "ListBuckets"):
			return nil
		case found || err != nil:
			return errNoListing
		}
	}
}

func (b *s3Bucket) list(ctx context.Context, prefix string) iter.Seq2[object, error] {
	return func(yield func(object, error) bool) {
		options := minio.ListObjectsOptions{Prefix: prefix, Recursive: true}
		for o := range b.client.ListObjectsIter(ctx, b.name, options) {
			if !yield(object{o.Key, o.ETag, o.Size}, b.explain(o.Err)) {
				return
			}
		}
	}
}

func (b *s3Bucket) open(ctx context.Context, key string) (io.ReadCloser, error) {
	body, _, _, err := minio.Core{Client: b.client}.GetObject(ctx, b.name, key, minio.GetObjectOptions{})
	switch minio.ToErrorResponse(err).Code {
	case "NoSuchKey", "AccessDenied",
		"InvalidObjectState", // it is archived
		"InvalidRequest",     // it is encrypted with its owner's own key
		"KMS.DisabledException", "KMS.KMSInvalidStateException", "KMS.NotFoundException", "KMS.AccessDeniedException":
		return nil, &Unreadable{b.explain(err)}
	}
	return body, b.explain(err)
}

// explain keeps a refusal's code and not its text, which may quote the credential.
func (b *s3Bucket) explain(err error) error {
	refusal, ok := errors.AsType[minio.ErrorResponse](err)
	switch {
	case !ok:
		return withoutAddress(err)
	case refusal.StatusCode == 0: // the library made this error, and not the server
		return fmt.Errorf("the server's reply is not S3's: %.200s", refusal.Message)
	case b.anonymous && refusal.StatusCode == http.StatusForbidden:
		return fmt.Errorf("the server answered 403 %s, and no credentials were found; "+
			"set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, "+
			"AWS_PROFILE (whose role_arn is not assumed) or instance_credentials", refusal.Code)
	}
	return fmt.Errorf("the server answered %d %s", refusal.StatusCode, refusal.Code)
}
